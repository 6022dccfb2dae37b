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

struct line_table {
    struct header header;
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

static inline bool run_opcode(const struct header *header, struct bytes *program, struct row *row)
{
    unsigned opcode = *program->at++;
    if (opcode >= header->opcode_base) {
        opcode -= header->opcode_base;
        row->address += opcode / header->line_range * header->instruction_bytes;
        row->line += header->line_base + opcode % header->line_range;
        return true;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += read_leb128(program, false) * header->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        row->line += read_leb128(program, true);
        break;
    case DW_LNS_set_file:
        row->file = read_leb128(program, false);
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            (255 - header->opcode_base) / header->line_range * header->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_fixed(program, 2);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            read_leb128(program, false);
    }
    return false;
}

static bool next_row(const struct header *header, struct row *row)
{
    struct bytes program = {row->next, header->program.end};
    if (row->ends_sequence)
        *row = (struct row){.file = 1, .line = 1};
    bool has_row = false;
    while (!has_row && program.at != program.end)
        has_row = run_opcode(header, &program, row);
    row->next = program.at;
    return has_row;
}

struct line_table *line_table_new(const Elf_Data *section, uint64_t offset)
{
    struct line_table *table = xcalloc(1, sizeof *table);
    if (!read_header(section, offset, &table->header))
        return table;
    struct row row = {.next = table->header.program.at, .ends_sequence = true};
    struct row mark = {0};
    bool is_kept = false; /* the linker moves discarded code to address 0 */
    for (size_t count = 0; next_row(&table->header, &row);
         count = row.ends_sequence ? 0 : count + 1) {
        is_kept = count ? is_kept : row.address != 0;
        if (count % ROWS_PER_MARK && !row.ends_sequence)
            continue;
        if (count && is_kept && mark.address < row.address) {
            arrput(table->ranges,
                   ((struct range){mark.address, row.address, 0, arrlenu(table->marks)}));
            arrput(table->marks, mark);
        }
        mark = row;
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
    } while (next_row(&table->header, &row) && row.address <= address && !row.ends_sequence);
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
