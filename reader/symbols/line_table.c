#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/containers.h"
#include "symbols/ranges.h"

#define ROWS_PER_MARK 128

struct bytes {
    const unsigned char *at, *end;
};

struct header {
    unsigned char *length; /* the field that holds the unit's size */
    size_t offset_size;
    uint8_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    const unsigned char *operand_counts;
    struct bytes program;
};

struct row {
    const unsigned char *next; /* opcode */
    uint64_t address;
    uint32_t file, line;
    bool ends_sequence;
};

/* What an opcode does, if its operand is at most one byte. Each factor is that operand's. */
struct effect {
    _Alignas(8) uint16_t address;
    int16_t line;
    uint8_t address_factor, line_factor;
    uint8_t size; /* with the operand; 0 if it is of another sort */
    bool adds_row;
};

struct line_table {
    struct header header;
    struct effect effects[UINT8_MAX + 1];
    struct row *marks;
    struct range *ranges; /* each value is the mark from which its addresses are reached */
};

/* Reading past the end gives zeros. */
static uint64_t read_fixed(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && i < sizeof value && bytes->at < bytes->end; i++)
        value |= (uint64_t)*bytes->at++ << 8 * i;
    return value;
}

static inline uint64_t read_leb128(struct bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    unsigned char byte = 0x80;
    for (; byte & 0x80 && bytes->at < bytes->end && shift < 64; shift += 7) {
        byte = *bytes->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* Moves past the next `size` bytes, or all that are left, and returns them. */
static struct bytes take(struct bytes *bytes, uint64_t size)
{
    struct bytes taken = *bytes;
    if (size < (size_t)(bytes->end - bytes->at))
        taken.end = bytes->at + size;
    bytes->at = taken.end;
    return taken;
}

static bool read_header(const Elf_Data *section, uint64_t offset, struct header *header)
{
    if (!section || !section->d_buf || offset >= section->d_size)
        return false;
    header->length = (unsigned char *)section->d_buf + offset;
    struct bytes rest = {header->length, header->length + (section->d_size - offset)};
    header->offset_size = sizeof(uint32_t);
    uint64_t size = read_fixed(&rest, header->offset_size);
    if (size == DWARF3_LENGTH_64_BIT) {
        header->length += header->offset_size;
        header->offset_size = sizeof(uint64_t);
        size = read_fixed(&rest, header->offset_size);
    }
    struct bytes unit = take(&rest, size);
    uint64_t version = read_fixed(&unit, 2);
    take(&unit, version >= 5 ? 2 : 0); /* the sizes of addresses and segment selectors */
    struct bytes fields = take(&unit, read_fixed(&unit, header->offset_size));
    header->instruction_bytes = read_fixed(&fields, 1);
    take(&fields, version >= 4 ? 2 : 1); /* operations per instruction; default_is_stmt */
    header->line_base = (int8_t)read_fixed(&fields, 1);
    header->line_range = read_fixed(&fields, 1);
    header->opcode_base = read_fixed(&fields, 1);
    header->operand_counts = fields.at;
    if (version < 2 || version > 5 || !header->line_range || !header->opcode_base ||
        fields.end - fields.at < header->opcode_base - 1)
        return false;
    header->program = unit;
    return true;
}

/* Returns whether the opcode adds a row. */
static bool run_extended(struct bytes *program, struct row *row)
{
    struct bytes operands = take(program, read_leb128(program, false));
    uint64_t opcode = read_fixed(&operands, 1);
    if (opcode == DW_LNE_set_address)
        row->address = read_fixed(&operands, sizeof row->address);
    return row->ends_sequence = opcode == DW_LNE_end_sequence;
}

static void list_effects(const struct header *header, struct effect *effects)
{
    for (unsigned opcode = 1; opcode <= UINT8_MAX; opcode++) {
        unsigned special = opcode - header->opcode_base;
        if (opcode >= header->opcode_base)
            effects[opcode] =
                (struct effect){special / header->line_range * header->instruction_bytes,
                                (int16_t)(header->line_base + (int)(special % header->line_range)),
                                .size = 1, .adds_row = true};
        else if (header->operand_counts[opcode - 1] <= 1 && opcode != DW_LNS_fixed_advance_pc)
            effects[opcode] = (struct effect){
                .address_factor = opcode == DW_LNS_advance_pc ? header->instruction_bytes : 0,
                .line_factor = opcode == DW_LNS_advance_line,
                .size = 1 + header->operand_counts[opcode - 1],
                .adds_row = opcode == DW_LNS_copy};
    }
    if (DW_LNS_const_add_pc < header->opcode_base)
        effects[DW_LNS_const_add_pc].address = effects[UINT8_MAX].address;
}

/* Returns whether the opcode adds a row. */
static bool run_opcode(const struct line_table *table, struct bytes *program, struct row *row)
{
    unsigned opcode = *program->at++;
    struct effect effect = table->effects[opcode];
    if (opcode == 0)
        return run_extended(program, row);
    if (!effect.size && opcode == DW_LNS_fixed_advance_pc) {
        row->address += read_fixed(program, 2);
    } else if (!effect.size) {
        for (unsigned i = 0; i < table->header.operand_counts[opcode - 1]; i++)
            read_leb128(program, false);
    }
    uint64_t operand = effect.size > 1 ? read_leb128(program, effect.line_factor) : 0;
    row->address += effect.address + effect.address_factor * operand;
    row->line += effect.line + effect.line_factor * (uint32_t)operand;
    row->file = effect.size > 1 && opcode == DW_LNS_set_file ? (uint32_t)operand : row->file;
    return effect.adds_row;
}

/* Moves on by `count` rows, or to the end of the sequence. False at the end of the program.
 * Opcodes come in no order that a processor could predict, so the usual ones take no branch. */
static bool advance(const struct line_table *table, struct row *result, unsigned count)
{
    struct row row = result->ends_sequence ? (struct row){result->next, 0, 1, 1, false} : *result;
    const unsigned char *end = table->header.program.end;
    while (count && row.next != end && !row.ends_sequence) {
        unsigned opcode = row.next[0];
        unsigned operand = row.next[row.next + 1 != end];
        const struct effect *effect = &table->effects[opcode];
        unsigned is_long = effect->size >> 1 & operand >> 7;
        if (__builtin_expect(!effect->size || is_long || row.next + 1 == end, 0)) {
            struct bytes program = {row.next, end};
            *result = row;
            count -= run_opcode(table, &program, result);
            row = *result;
            row.next = program.at;
            continue;
        }
        row.address += effect->address + effect->address_factor * operand;
        row.line += effect->line + effect->line_factor * (operand - 2 * (operand & 0x40));
        row.file +=
            (operand - row.file) & -(uint32_t)((opcode == DW_LNS_set_file) & effect->size >> 1);
        count -= effect->adds_row;
        row.next += effect->size;
    }
    *result = row;
    return !count || row.ends_sequence;
}

struct line_table *line_table_new(const Elf_Data *section, uint64_t offset)
{
    struct line_table *table = xcalloc(1, sizeof *table);
    if (!read_header(section, offset, &table->header))
        return table;
    list_effects(&table->header, table->effects);
    struct row row = {.next = table->header.program.at, .ends_sequence = true};
    while (advance(table, &row, 1)) {
        bool is_kept = row.address != 0; /* the linker moves discarded code to address 0 */
        for (struct row mark = row; !mark.ends_sequence && advance(table, &row, ROWS_PER_MARK);
             mark = row) {
            if (!is_kept || mark.address >= row.address)
                continue;
            arrput(table->ranges,
                   ((struct range){mark.address, row.address, 0, arrlenu(table->marks)}));
            arrput(table->marks, mark);
        }
    }
    ranges_sort(table->ranges);
    return table;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    arrfree(table->marks);
    arrfree(table->ranges);
    free(table);
}

bool line_table_find(const struct line_table *table, uint64_t address, uint32_t *file,
                     uint32_t *line)
{
    const struct range *range = ranges_find(table->ranges, address);
    if (!range)
        return false;
    struct row row = table->marks[range->value];
    do {
        *file = row.file;
        *line = row.line;
    } while (advance(table, &row, 1) && row.address <= address && !row.ends_sequence);
    return true;
}

/* For the length of the call, the unit's size says that it ends where its program begins. */
Dwarf_Files *line_table_files(Elf_Data *section, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    struct header header;
    uint64_t true_size = 0;
    bool is_cut = dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0 &&
                  read_header(section, offset, &header);
    if (is_cut) {
        uint64_t size = header.program.at - header.length - header.offset_size;
        memcpy(&true_size, header.length, header.offset_size);
        memcpy(header.length, &size, header.offset_size);
    }
    Dwarf_Files *files = NULL;
    int failed = dwarf_getsrcfiles(unit, &files, NULL);
    if (is_cut)
        memcpy(header.length, &true_size, header.offset_size);
    return failed ? NULL : files;
}
