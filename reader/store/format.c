#include "store/format.h"

#include "base/containers.h"

#include <lz4.h>
#include <xxhash.h>

static uint32_t file_header_checksum(const struct file_header *header)
{
    return XXH32(header, offsetof(struct file_header, checksum), 0);
}

/* The seed lets a chunk vouch for its own version when the file's header is damaged. */
static uint32_t chunk_header_checksum(const struct chunk_header *header)
{
    return XXH32(header, offsetof(struct chunk_header, checksum), FORMAT_VERSION);
}

struct file_header format_file_header(bool running)
{
    struct file_header header = {.version = FORMAT_VERSION};
    memcpy(header.magic, FORMAT_MAGIC, sizeof header.magic);
    memcpy(header.state, running ? FORMAT_RUNNING : FORMAT_ENDED, sizeof header.state);
    header.checksum = file_header_checksum(&header);
    return header;
}

bool format_file_header_intact(const struct file_header *header)
{
    return memcmp(header->magic, FORMAT_MAGIC, sizeof header->magic) == 0 &&
           header->checksum == file_header_checksum(header);
}

/* Returns the size stored. `stored` has room for `raw_size` bytes. */
static size_t pack(const uint8_t *raw, size_t raw_size, uint8_t *stored)
{
    if (raw_size == 0)
        return 0;
    size_t size = (size_t)LZ4_compress_default((const char *)raw, (char *)stored, (int)raw_size,
                                               (int)raw_size - 1);
    if (raw_size <= size * FORMAT_MAX_RATIO)
        return size;
    memcpy(stored, raw, raw_size);
    return raw_size;
}

void format_append_chunk(uint8_t **file, struct chunk_header header, const uint8_t *raw,
                         size_t raw_size)
{
    size_t start = arrlenu(*file);
    uint8_t *chunk = arraddnptr(*file, sizeof header + raw_size);
    uint8_t *stored = chunk + sizeof header;
    memcpy(header.sync, FORMAT_SYNC, sizeof header.sync);
    header.raw_size = (uint32_t)raw_size;
    header.stored_size = (uint32_t)pack(raw, raw_size, stored);
    header.payload_checksum = XXH32(stored, header.stored_size, 0);
    header.checksum = chunk_header_checksum(&header);
    memcpy(chunk, &header, sizeof header);
    arrsetlen(*file, start + sizeof header + header.stored_size);
}

bool format_chunk_header_intact(const struct chunk_header *header)
{
    return memcmp(header->sync, FORMAT_SYNC, sizeof header->sync) == 0 &&
           header->checksum == chunk_header_checksum(header) &&
           header->raw_size <= LZ4_MAX_INPUT_SIZE && header->stored_size <= header->raw_size &&
           header->raw_size <= (uint64_t)header->stored_size * FORMAT_MAX_RATIO;
}

bool format_unpack_chunk(const struct chunk_header *header, const uint8_t *stored, uint8_t *raw)
{
    if (header->payload_checksum != XXH32(stored, header->stored_size, 0))
        return false;
    if (header->stored_size == header->raw_size) {
        memcpy(raw, stored, header->raw_size);
        return true;
    }
    return LZ4_decompress_safe((const char *)stored, (char *)raw, (int)header->stored_size,
                               (int)header->raw_size) == (int)header->raw_size;
}

void format_widen_span(struct store_span *span, int64_t start_ns, int64_t end_ns)
{
    if (start_ns != 0 && (span->start_ns == 0 || start_ns < span->start_ns))
        span->start_ns = start_ns;
    if (end_ns > span->end_ns)
        span->end_ns = end_ns;
}
