#include "capture/space.h"

#include "base/containers.h"
#include "launch/environment.h"

#define SPACES_MAX 4096
#define MAPPINGS_MAX 65536
#define RECENT_FRAMES 512
#define ANONYMOUS_PATH "[anonymous]"

struct mapping {
    uint64_t start, end, bias;
    struct file *file;
    bool is_program;
};

struct known_frame {
    uint64_t key;
    frame_id value;
};

static void forget_frames(struct space *space)
{
    hmfree(space->frames);
    free(space->recent);
    space->recent = NULL;
}

struct space *space_find(struct image *image, uint32_t generation)
{
    size_t after = arrlenu(image->spaces);
    while (after > 0 && image->spaces[after - 1]->generation > generation)
        after--;
    if (after > 0 && image->spaces[after - 1]->generation == generation)
        return image->spaces[after - 1];
    if (arrlenu(image->spaces) >= SPACES_MAX)
        return NULL;
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){.generation = generation, .unwind = unwind_space_new(generation)};
    arrins(image->spaces, after, space);
    return space;
}

static const struct mapping *mapping_at(const struct space *space, uint64_t address)
{
    for (size_t i = 0; i < arrlenu(space->mappings); i++)
        if (address >= space->mappings[i].start && address < space->mappings[i].end)
            return &space->mappings[i];
    return NULL;
}

bool space_add_module(struct image *image, const struct ring_record *record)
{
    const struct wire_module *module = (const struct wire_module *)record;
    if (record->size <= sizeof *module || module->build_id_size > WIRE_BUILD_ID_MAX ||
        !memchr(module->path, '\0', record->size - sizeof *module))
        return false;
    struct space *space = space_find(image, module->generation);
    if (!space || arrlenu(space->mappings) >= MAPPINGS_MAX)
        return false;
    /* Each ring carries the whole list. An object of data alone has no range. */
    if (module->start >= module->end || mapping_at(space, module->start))
        return true;
    struct mapping mapping = {module->start, module->end, module->bias,
                              files_find(&image->recording->files, image->peer, module),
                              module->is_program != 0};
    arrput(space->mappings, mapping);
    unwind_space_add(space->unwind, mapping.start, mapping.end, mapping.bias, mapping.file->tables);
    forget_frames(space); /* some of them may have been taken for anonymous code */
    return true;
}

static module_id module_of(const struct image *image, const struct mapping *mapping)
{
    struct profile *profile = image->recording->profile;
    const struct file *file = mapping->file;
    const struct binary *binary = file->binary;
    uint64_t eval = image->python.interpreter.eval_start;
    struct module module = {
        .path = profile_string(profile, binary ? binary->path : file->loaded_as),
        .build_id = profile_string(profile, file->build_id),
        .size = binary ? binary->size : 0,
        .mtime_ns = binary ? binary->mtime_ns : 0,
        .flags = (mapping->is_program ? MODULE_PROGRAM : 0) | (binary ? 0 : MODULE_UNREAD) |
                 (eval >= mapping->start && eval < mapping->end ? MODULE_INTERPRETER : 0) |
                 (strcmp(lbasename(file->loaded_as), SHIM_FILE_NAME) == 0 ? MODULE_SHIM : 0),
    };
    return profile_module(profile, module);
}

/* One for each process, since each puts its own code at an address. */
static frame_id anonymous_frame(struct image *image, uint64_t address)
{
    struct profile *profile = image->recording->profile;
    struct module module = {.path = profile_string(profile, ANONYMOUS_PATH),
                            .mtime_ns = image->process.start_ns,
                            .flags = MODULE_ANONYMOUS};
    frame_id frame = profile_native_frame(profile, profile_module(profile, module), address);
    if (!image->perf_map) {
        char *path = xasprintf("%s/tmp/perf-%d.map", image->root, image->peer->hello.pid);
        image->perf_map = perf_map_new(path, image->peer->uid, image->process.start_ns);
        free(path);
    }
    if (!profile->frames[frame].place)
        native_names_apply(perf_map_find(image->perf_map, address), profile, frame);
    return frame;
}

static frame_id new_frame(struct image *image, const struct space *space, uint64_t address)
{
    struct profile *profile = image->recording->profile;
    const struct mapping *mapping = mapping_at(space, address);
    if (!mapping)
        return anonymous_frame(image, address);
    size_t known = arrlenu(profile->frames);
    uint64_t offset = address - mapping->bias;
    frame_id frame = profile_native_frame(profile, module_of(image, mapping), offset);
    if (frame >= known && mapping->file->symbols)
        namer_ask(image->recording->namer, mapping->file->symbols, frame, offset);
    return frame;
}

static void find_interpreter(struct image *image, const struct space *space)
{
    const struct mapping *mapping = mapping_at(space, image->python.interpreter.eval_start);
    if (!mapping)
        return;
    image->interpreter_file = mapping->file;
    mapping->file->users++;
    image->python.binary = mapping->file->binary;
    image->python.bias = mapping->bias;
}

void space_frames(struct image *image, struct space *space, const struct wire_native_frame *frames,
                  size_t count, frame_id *ids)
{
    if (space->epoch != image->recording->profile->epoch) {
        space->epoch = image->recording->profile->epoch;
        forget_frames(space);
    }
    if (image->python.interpreter.version && !image->interpreter_file)
        find_interpreter(image, space);
    if (!space->recent)
        space->recent = xcalloc(RECENT_FRAMES, sizeof *space->recent);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = frames[i].pc;
        struct known_frame *recent = &space->recent[wire_mix(0, address) % RECENT_FRAMES];
        if (recent->key != address || !recent->value)
            *recent = (struct known_frame){address, hmget(space->frames, address)};
        if (!recent->value) {
            recent->value = new_frame(image, space, address);
            hmput(space->frames, address, recent->value);
        }
        ids[i] = recent->value;
    }
}

void space_publish(struct image *image)
{
    if (arrlenu(image->spaces))
        unwind_publish(arrlast(image->spaces)->unwind, &image->peer->shared->rules);
}

void space_forget(struct image *image, size_t kept)
{
    size_t count = arrlenu(image->spaces) > kept ? arrlenu(image->spaces) - kept : 0;
    for (size_t i = 0; i < count; i++) {
        struct space *space = image->spaces[i];
        for (size_t m = 0; m < arrlenu(space->mappings); m++)
            space->mappings[m].file->users--;
        unwind_space_free(space->unwind);
        arrfree(space->mappings);
        forget_frames(space);
        free(space);
    }
    if (kept && count)
        arrdeln(image->spaces, 0, count);
    if (!kept)
        arrfree(image->spaces);
}
