// deny [--kill] CALL COMMAND...: runs a command for which one system call fails with EPERM, as it
// does under a container's filter, or is fatal. Denying sched_setattr stands in for a kernel
// without short slices.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcommon/base/macros.h"

static const struct {
	const char *name;
	unsigned number;
} calls[] = {
	{"bpf", SYS_bpf},
	{"perf_event_open", SYS_perf_event_open},
	{"process_vm_readv", SYS_process_vm_readv},
	{"ptrace", SYS_ptrace},
	{"sched_setaffinity", SYS_sched_setaffinity},
	{"sched_setattr", SYS_sched_setattr},
};

static int run_without(unsigned call, unsigned action, char **command)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = {ARRAY_LENGTH(rules), rules};
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(command[0], command);
	perror("deny");
	return 126;
}

int main(int argc, char **argv)
{
	const int kills = argc > 1 && strcmp(argv[1], "--kill") == 0;
	const unsigned action = kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
	argc -= kills;
	argv += kills;
	for (size_t i = 0; argc > 2 && i < ARRAY_LENGTH(calls); i++)
		if (strcmp(argv[1], calls[i].name) == 0)
			return run_without(calls[i].number, action, argv + 2);
	fputs("usage: deny [--kill] CALL COMMAND...\n", stderr);
	return 126;
}
