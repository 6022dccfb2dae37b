/* Any bytes in a ring, from a process that runs any interpreter. */
#include <stdint.h>

#include "base/containers.h"
#include "capture/decode.h"
#include "capture/heap.h"
#include "capture/space.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Records are cut from the input by their first two bytes, so that most reach their decoder. */
static unsigned char *as_records(const uint8_t *data, size_t size)
{
    unsigned char *bytes = NULL;
    for (size_t at = 0; at + 2 < size;) {
        struct ring_record header = {8 * (data[at] + 1U), data[at + 1] % WIRE_TYPE_COUNT};
        unsigned char *record = memset(arraddnptr(bytes, header.size), 0, header.size);
        size_t body = header.size - sizeof header;
        at += 2;
        memcpy(record, &header, sizeof header);
        memcpy(record + sizeof header, data + at, body < size - at ? body : size - at);
        at += body;
    }
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct shared shared;
    static struct peer peer = {.shared = &shared, .memory_fd = -1, .hello.period_ns = 1000000};
    if (size == 0)
        return 0;
    shared.interpreter.version = 3U << 24 | (7U + data[0] % 9) << 16;

    struct recording recording;
    recording_init(&recording, true);
    struct image *image = image_new(&recording, &peer);
    unsigned char *records = as_records(data + 1, size - 1);
    unsigned char *raw = xmemdup(data, size, size);
    decode_records(image, 0, records, arrlenu(records));
    decode_records(image, 0, raw, size);
    heap_settle(image, 0, true);
    space_publish(image);
    namer_exchange(recording.namer, recording.profile, true);
    space_forget(image, 0);
    image_end(image);
    recording_clean_up(&recording);
    arrfree(records);
    free(raw);
    return 0;
}
