// bare-uprobe PID OFFSET: the least that a uprobe can cost. A BPF program adds one to a counter
// each time that process comes to that offset of its program's file. Prints a line once it is set,
// and the count at SIGINT.

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t uprobe_event_type(void)
{
	char text[16] = {0};
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	if (file) {
		fread(text, 1, sizeof(text) - 1, file);
		fclose(file);
	}
	return (uint32_t)strtoul(text, NULL, 10);
}

static int load_counter(int map)
{
	const struct bpf_insn code[] = {
		{BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map},
		{0},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
		{BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_0, 0, BPF_ADD},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};
	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "MIT", code, sizeof(code) / sizeof(*code),
	                     NULL);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: bare-uprobe PID OFFSET\n", stderr);
		return 2;
	}
	const long pid = strtol(argv[1], NULL, 10);
	char path[64];
	snprintf(path, sizeof(path), "/proc/%ld/exe", pid);
	const struct perf_event_attr place = {.size = sizeof(place),
	                                      .type = uprobe_event_type(),
	                                      .uprobe_path = (uintptr_t)path,
	                                      .probe_offset = strtoull(argv[2], NULL, 10)};
	const uint32_t key = 0;
	uint64_t count = 0;
	sigset_t ending;
	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	const int map =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(key), sizeof(count), 1, NULL);
	const int event = (int)syscall(SYS_perf_event_open, &place, pid, -1, -1, 0);
	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, load_counter(map)) != 0) {
		perror("bare-uprobe");
		return 1;
	}
	fputs("tracing\n", stderr);
	sigwaitinfo(&ending, NULL);
	bpf_map_lookup_elem(map, &key, &count);
	fprintf(stderr, "%llu blocks\n", (unsigned long long)count);
	return 0;
}
