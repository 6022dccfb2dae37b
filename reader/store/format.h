/* The framing of a capture file: its header and its chunks. docs/file-format.md specifies both. */
#ifndef PYSHIM_STORE_FORMAT_H
#define PYSHIM_STORE_FORMAT_H

#include "store/reader.h"

#define FORMAT_MAGIC "\x89PYSHIM\n"
#define FORMAT_SYNC "CHNK"
#define FORMAT_RUNNING "LIVE"
#define FORMAT_ENDED "DONE"

enum {
    FORMAT_VERSION = 1,
    FORMAT_MAX_RATIO = 32, /* of a chunk's sizes: keeps a reader's memory linear in the file's */
};

/* The structures below are the bytes of the file. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "captures are little-endian");

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t features; /* a reader must know every bit that is set; none is defined */
    uint32_t checksum; /* of the fields above */
    char state[4];     /* the only bytes that are ever rewritten */
};

enum chunk_kind {
    CHUNK_SECTIONS = 1,
    CHUNK_END = 2,
};

enum chunk_flag {
    CHUNK_OPTIONAL = 1, /* a reader that does not know the kind skips the chunk */
    CHUNK_COMPLETE = 2, /* on CHUNK_END */
};

struct __attribute__((packed)) chunk_header {
    char sync[4];
    uint16_t kind, flags;
    uint32_t segment;
    uint32_t stored_size, raw_size; /* equal if the payload is not compressed */
    uint32_t payload_checksum;
    int64_t start_ns, end_ns; /* the span of its events; on CHUNK_END, of the file's */
    uint32_t checksum;        /* of the fields above */
};

struct file_header format_file_header(bool running);
bool format_file_header_intact(const struct file_header *header);

/* Appends a chunk to the stb_ds array `*file`. Fills in the header's marker, sizes and sums. */
void format_append_chunk(uint8_t **file, struct chunk_header header, const uint8_t *raw,
                         size_t raw_size);
bool format_chunk_header_intact(const struct chunk_header *header);

/* Fills `raw`, of header->raw_size bytes. False if the payload is damaged. */
bool format_unpack_chunk(const struct chunk_header *header, const uint8_t *stored, uint8_t *raw);

void format_widen_span(struct store_span *span, int64_t start_ns, int64_t end_ns);

#endif
