#include "symbols/disassembly.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <gelf.h>
#include <stdio.h>

#include "base/containers.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"

#define FUNCTION_MAX_BYTES (4U << 20)

static struct {
    __typeof__(ZydisDecoderInit) *ZydisDecoderInit;
    __typeof__(ZydisDecoderDecodeFull) *ZydisDecoderDecodeFull;
    __typeof__(ZydisFormatterInit) *ZydisFormatterInit;
    __typeof__(ZydisFormatterSetProperty) *ZydisFormatterSetProperty;
    __typeof__(ZydisFormatterFormatInstruction) *ZydisFormatterFormatInstruction;
    __typeof__(ZydisCalcAbsoluteAddress) *ZydisCalcAbsoluteAddress;
} zydis;

struct disassembler {
    struct binary *binary;
    Elf *elf;
    struct native_symbols *symbols;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

struct decoded {
    uint64_t offset;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool load_zydis(struct error *error)
{
    char name[32];
    snprintf(name, sizeof name, "libZydis.so.%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_LAZY);
#define LOAD(function) (zydis.function = dlsym(library, #function))
    if (library && LOAD(ZydisDecoderInit) && LOAD(ZydisDecoderDecodeFull) &&
        LOAD(ZydisFormatterInit) && LOAD(ZydisFormatterSetProperty) &&
        LOAD(ZydisFormatterFormatInstruction) && LOAD(ZydisCalcAbsoluteAddress))
        return true;
    return error_set(error, "assembly needs %s: install Zydis (libzydis-dev on Debian and Ubuntu)",
                     name);
}

static void prepare_zydis(struct disassembler *disassembler)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    zydis.ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_64,
                           ZYDIS_STACK_WIDTH_64);
    zydis.ZydisFormatterInit(&disassembler->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < ARRAY_SIZE(style); i++)
        zydis.ZydisFormatterSetProperty(&disassembler->formatter, style[i].property,
                                        style[i].value);
}

struct disassembler *disassembler_open(const struct profile *profile, module_id module,
                                       const char *const *debug_dirs, struct error *error)
{
    if (profile->modules[module].flags & MODULE_ANONYMOUS) {
        error_set(error, "generated code has no assembly: it ended with its process");
        return NULL;
    }
    if (!load_zydis(error))
        return NULL;
    struct binary *binary = debug_file_open_module(profile, module, debug_dirs);
    if (!binary) {
        error_set(error,
                  "%s is gone or has changed since the run: for its assembly, pass "
                  "--debug-search-dir with a folder that holds the old file",
                  profile->strings[profile->modules[module].path]);
        return NULL;
    }
    struct disassembler *disassembler = xmalloc(sizeof *disassembler);
    *disassembler = (struct disassembler){
        .binary = binary, .elf = binary_elf(binary), .symbols = native_symbols_new(binary)};
    native_symbols_search(disassembler->symbols, debug_dirs);
    prepare_zydis(disassembler);
    return disassembler;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    native_symbols_free(disassembler->symbols);
    elf_end(disassembler->elf);
    binary_close(disassembler->binary);
    free(disassembler);
}

static bool decode(const struct disassembler *disassembler, uint64_t offset,
                   struct decoded *decoded)
{
    size_t size = 0;
    const unsigned char *code = binary_bytes_at(disassembler->elf, offset, &size);
    decoded->offset = offset;
    return code &&
           ZYAN_SUCCESS(zydis.ZydisDecoderDecodeFull(&disassembler->decoder, code, size,
                                                     &decoded->instruction, decoded->operands));
}

/* The fixed address that a call or jump goes to, or that it reads its target from; else 0. */
static uint64_t branch_operand(const struct decoded *decoded)
{
    ZyanU64 address = 0;
    if (decoded->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
        decoded->instruction.operand_count_visible)
        zydis.ZydisCalcAbsoluteAddress(&decoded->instruction, decoded->operands, decoded->offset,
                                       &address);
    return address;
}

/* The symbol whose address the loader stores at `slot`, or NULL. */
static const char *imported_name(Elf *elf, uint64_t slot)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL);
        Elf_Scn *symbols = elf_getscn(elf, header.sh_link);
        GElf_Rela relocation;
        GElf_Sym symbol;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
            if (relocation.r_offset == slot && gelf_getshdr(symbols, &header) &&
                gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(relocation.r_info), &symbol))
                return elf_strptr(elf, header.sh_link, symbol.st_name);
    }
    return NULL;
}

/* The symbol that a branch out of `function` leads to, directly or through the PLT, or NULL. */
static const char *target_name(const struct disassembler *disassembler, struct decoded branch,
                               const struct symbol *function)
{
    uint64_t target = branch_operand(&branch);
    struct symbol symbol;
    if (!target || (target > function->start && target < function->end))
        return NULL;
    if (branch.operands->type != ZYDIS_OPERAND_TYPE_MEMORY) {
        if (native_symbols_cover(disassembler->symbols, target, &symbol) && *symbol.name)
            return symbol.name;
        if (!decode(disassembler, target, &branch) ||
            (branch.instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
             !decode(disassembler, target + branch.instruction.length, &branch)) ||
            branch.instruction.mnemonic != ZYDIS_MNEMONIC_JMP || !branch_operand(&branch))
            return NULL;
    }
    return imported_name(disassembler->elf, branch_operand(&branch));
}

static char *format(const struct disassembler *disassembler, const struct decoded *decoded,
                    const struct symbol *function)
{
    char text[256] = "";
    zydis.ZydisFormatterFormatInstruction(
        &disassembler->formatter, &decoded->instruction, decoded->operands,
        decoded->instruction.operand_count_visible, text, sizeof text, decoded->offset, NULL);
    const char *symbol = target_name(disassembler, *decoded, function);
    if (!symbol || !*symbol)
        return xstrdup(text);
    char *name = demangle_symbol(symbol);
    return reconcat(name, text, " <", name, ">", NULL);
}

struct instruction *disassembler_list(struct disassembler *disassembler, uint64_t offset)
{
    struct symbol function;
    if (!native_symbols_cover(disassembler->symbols, offset, &function) ||
        function.end - function.start > FUNCTION_MAX_BYTES)
        return NULL;
    struct instruction *instructions = NULL;
    for (uint64_t at = function.start; at < function.end; at += arrlast(instructions).size) {
        struct decoded decoded;
        bool is_valid = decode(disassembler, at, &decoded);
        struct instruction instruction = {
            .offset = at,
            .size = is_valid ? decoded.instruction.length : 1,
            .text = is_valid ? format(disassembler, &decoded, &function) : xstrdup("(bad)"),
            .names = native_symbols_find(disassembler->symbols, at),
        };
        arrput(instructions, instruction);
    }
    return instructions;
}

void instructions_free(struct instruction *instructions)
{
    for (size_t i = 0; i < arrlenu(instructions); i++) {
        free(instructions[i].text);
        native_names_free(instructions[i].names);
    }
    arrfree(instructions);
}
