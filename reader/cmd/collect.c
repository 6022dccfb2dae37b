#include "capture/recorder.h"
#include "cmd/command.h"

static int run(int argc, char **argv)
{
    struct error error;
    int root_pid = argc == 2 ? command_pid(argv[1]) : 0;
    return recorder_run(root_pid, &error) ? STATUS_DONE : command_fail(&error);
}

static const struct command collect = {.name = "collect", .run = run};
REGISTRY_ADD(command, collect);
