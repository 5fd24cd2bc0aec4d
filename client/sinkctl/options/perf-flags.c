/* SPDX-License-Identifier: MIT */
#include "perf-flags.h"

#include "macro.h"

#define HARMLESS PERF_FLAG_HARMLESS, NULL
#define SHAPES_SAMPLES PERF_FLAG_SHAPES_SAMPLES, NULL
#define UNSUPPORTED(advice) PERF_FLAG_UNSUPPORTED, advice

#define CALL_CHAINS "perf can derive call chains from the trace, with --itrace=g"
#define BRANCH_STACKS "perf can derive branch stacks from the trace, with --itrace=il"
#define SEVERAL_FILES "use 'sinkctl acquire', then 'sinkctl attach --now --duration TIME' for each file"
#define BESIDE "run a perf record without cs_etm for that, beside sinkctl"

/* Those of perf 6.1 to 7.3. */
const struct perf_flag perf_flags[] = {
	/* How perf itself copies, compresses and annotates. None of it changes what decodes. */
	{'r', "realtime", required_argument, HARMLESS},
	{0, "no-buffering", no_argument, HARMLESS},
	{0, "mmap-flush", required_argument, HARMLESS},
	{0, "aio", optional_argument, HARMLESS},
	{0, "affinity", required_argument, HARMLESS},
	{0, "threads", optional_argument, HARMLESS},
	{'z', "compression-level", optional_argument, HARMLESS},
	{0, "proc-map-timeout", required_argument, HARMLESS},
	{0, "num-thread-synthesize", required_argument, HARMLESS},
	{0, "synth", required_argument, HARMLESS},
	{0, "tail-synthesize", no_argument, HARMLESS},
	{0, "no-bpf-event", no_argument, HARMLESS},
	{0, "debuginfod", optional_argument, HARMLESS},
	{0, "vmlinux", required_argument, HARMLESS},
	{0, "buildid-all", no_argument, HARMLESS},
	{0, "buildid-mmap", no_argument, HARMLESS},
	{0, "no-buildid-mmap", no_argument, HARMLESS},
	{0, "timestamp-boundary", no_argument, HARMLESS},
	{'s', "stat", no_argument, HARMLESS},
	{0, "group", no_argument, HARMLESS},
	{0, "clang-path", required_argument, HARMLESS},
	{0, "clang-opt", required_argument, HARMLESS},

	/* Every recording has times, periods, CPUs, event ids and context switches. */
	{'T', "timestamp", no_argument, HARMLESS},
	{'P', "period", no_argument, HARMLESS},
	{0, "sample-cpu", no_argument, HARMLESS},
	{0, "sample-identifier", no_argument, HARMLESS},
	{0, "switch-events", no_argument, HARMLESS},
	{0, "no-switch-events", no_argument, HARMLESS},
	{0, "latency", no_argument, HARMLESS},

	/* These only qualify an unsupported flag. */
	{0, "kernel-callchains", no_argument, HARMLESS},
	{0, "user-callchains", no_argument, HARMLESS},
	{0, "switch-max-files", required_argument, HARMLESS},
	{0, "off-cpu-thresh", required_argument, HARMLESS},

	{'d', "data", no_argument, SHAPES_SAMPLES},
	{'R', "raw-samples", no_argument, SHAPES_SAMPLES},
	{'W', "weight", no_argument, SHAPES_SAMPLES},
	{'n', "no-samples", no_argument, SHAPES_SAMPLES},
	{'I', "intr-regs", optional_argument, SHAPES_SAMPLES},
	{0, "user-regs", optional_argument, SHAPES_SAMPLES},
	{0, "phys-data", no_argument, SHAPES_SAMPLES},
	{0, "data-page-size", no_argument, SHAPES_SAMPLES},
	{0, "code-page-size", no_argument, SHAPES_SAMPLES},
	{0, "sample-mem-info", no_argument, SHAPES_SAMPLES},
	{0, "transaction", no_argument, SHAPES_SAMPLES},
	{0, "running-time", no_argument, SHAPES_SAMPLES},
	{0, "strict-freq", no_argument, SHAPES_SAMPLES},

	{'g', "", no_argument, UNSUPPORTED(CALL_CHAINS)},
	{0, "call-graph", required_argument, UNSUPPORTED(CALL_CHAINS)},
	{'b', "branch-any", no_argument, UNSUPPORTED(BRANCH_STACKS)},
	{'j', "branch-filter", required_argument, UNSUPPORTED(BRANCH_STACKS)},
	{'u', "uid", required_argument,
	 UNSUPPORTED("use --unit user-UID.slice, or -p with that user's processes")},
	{'k', "clockid", required_argument,
	 UNSUPPORTED("perf does not allow it with cs_etm either, so leave it out")},
	{0, "overwrite", no_argument, UNSUPPORTED("use -Se, or --flight SIZE")},
	{0, "aux-sample", optional_argument, UNSUPPORTED("use -S, and send SIGUSR2 for each piece of trace")},
	{0, "switch-output", optional_argument, UNSUPPORTED(SEVERAL_FILES)},
	{0, "switch-output-event", required_argument, UNSUPPORTED(SEVERAL_FILES)},
	{0, "timestamp-filename", no_argument,
	 UNSUPPORTED("name the file yourself, as in -o perf.data.$(date +%s)")},
	{0, "pfm-events", required_argument,
	 UNSUPPORTED("use -e, which takes cpu-clock, page-faults and cycles")},
	{0, "exclude-perf", no_argument,
	 UNSUPPORTED("use -p PID or a command as the target, in place of -a")},
	{0, "namespaces", no_argument, UNSUPPORTED(BESIDE)},
	{0, "all-cgroups", no_argument, UNSUPPORTED(BESIDE)},
	{0, "data-mmap", no_argument, UNSUPPORTED(BESIDE)},
	{0, "off-cpu", no_argument, UNSUPPORTED(BESIDE)},
	{0, "setup-filter", required_argument, UNSUPPORTED(BESIDE)},
	{0},
};

_Static_assert(ELEMENTSOF(perf_flags) <= PERF_FLAGS_MAX, "getopt's tables are sized by PERF_FLAGS_MAX");
