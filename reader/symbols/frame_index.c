#include "symbols/frame_index.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

/* The start of the section, in the one encoding that linkers write. */
struct header {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

static struct frame_index read_at(Elf *elf, uint64_t address)
{
    struct header header;
    size_t size = 0;
    const unsigned char *bytes = binary_bytes_at(elf, address, &size);
    if (!bytes || size < sizeof header)
        return (struct frame_index){0};
    memcpy(&header, bytes, sizeof header);
    if (header.version != 1 || (header.frames_encoding & 7) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (size - sizeof header) / FRAME_INDEX_ENTRY_BYTES)
        return (struct frame_index){0};
    return (struct frame_index){address, address + sizeof header, header.count,
                                bytes + sizeof header};
}

struct frame_index frame_index_read(Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_GNU_EH_FRAME)
            return read_at(elf, header.p_vaddr);
    return (struct frame_index){0};
}

void frame_index_around(const struct frame_index *index, uint64_t address, uint64_t *below,
                        uint64_t *above)
{
    *below = 0;
    *above = UINT64_MAX;
    for (size_t low = 0, high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int32_t offset = 0;
        memcpy(&offset, index->entries + middle * FRAME_INDEX_ENTRY_BYTES, sizeof offset);
        if (index->base + offset > address) {
            *above = index->base + offset;
            high = middle;
        } else {
            *below = index->base + offset;
            low = middle + 1;
        }
    }
}
