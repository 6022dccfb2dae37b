/* Following a folder of windows. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/moment.h"
#include "sketch.h"
#include "store/follow.h"
#include "store/writer.h"

enum {
    WINDOWS = 100,
    NAMES = 1000,
    WINDOW_MS = 60000,
};

/* Returns its path. No name is in any other window. */
static char *write_window(const char *folder, int64_t number)
{
    struct profile *profile = sketch_new();
    for (int i = 0; i < NAMES; i++) {
        char *frame = xasprintf("[%d of %d]", i, (int)number);
        sketch_event(profile, EVENT_USER, number * WINDOW_MS + i * WINDOW_MS / NAMES, MS, frame);
        free(frame);
    }
    char *path = xasprintf("%s/%d.pyshim", folder, (int)number);
    struct store_writer *writer = store_writer_new(creat(path, 0600));
    struct error error;
    assert_true(store_writer_flush(writer, profile, &error));
    assert_true(store_writer_close(writer, true, &error));
    struct timespec end = {.tv_sec = (START_NS + (number + 1) * WINDOW_MS * MS) / NS_PER_S};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){end, end}, 0), 0);
    profile_free(profile);
    return path;
}

static void memory_stays_flat_and_no_event_is_lost_or_doubled(void **state)
{
    (void)state;
    char folder[] = "/tmp/pyshim-follow-XXXXXX";
    assert_non_null(mkdtemp(folder));
    struct follow follow = follow_new(folder, WINDOW_MS * MS * 3 / 2);
    char *paths[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        paths[i] = write_window(folder, i);
        if (i >= 5)
            unlink(paths[i - 5]);
        struct error error;
        assert_true(follow_update(&follow, &error) && follow_update(&follow, &error));
        assert_false(follow.is_live);
        assert_int_equal(arrlen(follow.profile->events), i ? NAMES * 3 / 2 : NAMES);
        assert_in_range(arrlen(follow.profile->strings), NAMES, NAMES * WINDOWS / 5);
    }
    follow_free(&follow);
    for (int i = 0; i < WINDOWS; i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_stays_flat_and_no_event_is_lost_or_doubled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
