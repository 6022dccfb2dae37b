/* confine [subreaper | refuse=CALL | lack=CALL | kill=CALL]... COMMAND...
 * CALL is the number of a system call, which a seccomp filter then answers in that way. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void answer(unsigned call, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}))
        abort();
}

int main(int count, char **words)
{
    for (unsigned call; *++words;) {
        if (strcmp(*words, "subreaper") == 0)
            prctl(PR_SET_CHILD_SUBREAPER, 1);
        else if (sscanf(*words, "refuse=%u", &call))
            answer(call, SECCOMP_RET_ERRNO | EPERM);
        else if (sscanf(*words, "lack=%u", &call))
            answer(call, SECCOMP_RET_ERRNO | ENOSYS);
        else if (sscanf(*words, "kill=%u", &call))
            answer(call, SECCOMP_RET_KILL_PROCESS);
        else
            return execvp(*words, words);
    }
    return 2;
}
