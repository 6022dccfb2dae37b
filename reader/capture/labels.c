#include "capture/labels.h"

#include "base/containers.h"

static label_id add_label(struct profile *profile, label_id parent, const char *key,
                          const char *value)
{
    return profile_label(profile, (struct label){parent, profile_string(profile, key),
                                                 profile_string(profile, value)});
}

label_id labels_of(struct image *image, struct lane *lane)
{
    if (lane->labels_id)
        return lane->labels_id;
    for (size_t at = 0; at < arrlenu(lane->labels);) {
        const char *key = lane->labels + at;
        const char *value = strchr(key, '\0') + 1;
        lane->labels_id = add_label(image->recording->profile, lane->labels_id, key, value);
        at += strlen(key) + strlen(value) + 2;
    }
    return lane->labels_id;
}

label_id labels_with_task(struct profile *profile, label_id labels, const char *task)
{
    return task && !profile_label_value(profile, labels, LABEL_TASK)
               ? add_label(profile, labels, LABEL_TASK, task)
               : labels;
}

static void add_mark(struct image *image, thread_id thread, uint64_t time_ns, const char *text)
{
    struct profile *profile = image->recording->profile;
    struct event mark = {
        .time_ns = recording_time_ns(image->recording, time_ns),
        .thread = thread,
        .labels = add_label(profile, 0, LABEL_MARK, text),
        .kind = EVENT_MARK,
    };
    arrput(profile->events, mark);
}

void labels_mark(struct image *image, const char *text)
{
    add_mark(image, image_first_thread(image), time_now_ns(CLOCK_MONOTONIC), text);
}

bool labels_decode(struct image *image, struct lane *lane, const struct ring_record *record)
{
    const struct wire_words *text = (const struct wire_words *)record;
    if (record->size < sizeof *text || text->size > WIRE_WORDS_MAX ||
        text->size > record->size - sizeof *text || (text->size && text->text[text->size - 1]) ||
        !image_has_time(image, text->time_ns))
        return false;
    size_t words = 0;
    for (size_t i = 0; i < text->size; i++)
        words += text->text[i] == '\0';
    if (record->type == WIRE_MARK ? words != 1 : words % 2 != 0)
        return false;
    image_thread(image, lane, text->thread);
    if (record->type == WIRE_MARK) {
        add_mark(image, lane->thread_id, text->time_ns, text->text);
        return true;
    }
    lane->labels_id = 0;
    arrfree(lane->labels);
    if (text->size)
        memcpy(arraddnptr(lane->labels, text->size), text->text, text->size);
    return true;
}
