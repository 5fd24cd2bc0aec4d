/* SPDX-License-Identifier: MIT */
/* The command line of every subcommand. Strings are borrowed from argv; NULL or 0 is unset. */
#pragma once

#include <sinkd/base.h>

#include "control.h"
#include "event.h"
#include "trigger.h"

#define PIDS_MAX 64
#define DELAY_TOGGLES_MAX 32
#define USUAL_AUX_SIZE (4 * MIB)

/* Which flags and operands a subcommand takes. */
enum syntax {
	SYNTAX_RECORD = 1 << 0,
	SYNTAX_ACQUIRE = 1 << 1,
	SYNTAX_ATTACH = 1 << 2,
	SYNTAX_SNAPSHOT = 1 << 3,
	SYNTAX_CONVERT = 1 << 4,
	SYNTAX_LEASE = 1 << 5,
	SYNTAX_LISTING = 1 << 6,
	SYNTAX_REPORT = 1 << 7,
	SYNTAX_EXPORT = 1 << 8,
	SYNTAX_USAGE = 1 << 9,
};

enum export_format {
	FORMAT_UNSET,
	FORMAT_FLAMEGRAPH,
	FORMAT_FOLDED,
	FORMAT_TIMELINE,
	FORMAT_LCOV,
	FORMAT_AUTOFDO,
	FORMAT_BOLT,
};

#define EXPORT_FORMATS "flamegraph, folded, timeline, lcov, autofdo or bolt"

/* -D: tracing starts off, and flips at each of these times. */
struct delay {
	bool given;
	uint64_t toggles_usec[DELAY_TOGGLES_MAX];
	size_t n_toggles;
};

struct options {
	enum syntax syntax;
	bool help;
	bool json;
	bool quiet;
	unsigned verbosity;
	bool dry_run;
	bool no_ask_password;
	const char *operand; /* a lease, or a recording to read */

	char *const *command;
	pid_t pids[PIDS_MAX];
	size_t n_pids;
	bool children;
	pid_t tid;
	const char *unit;
	bool user_unit;
	const char *cgroup;
	const char *cpus;
	bool all_cpus;
	bool per_thread;
	bool wait_children;

	struct events events;
	struct levels all_levels; /* --all-user or --all-kernel */
	uint64_t period;
	uint64_t frequency;
	struct filters filters;
	uint64_t aux_size;
	const char *side_band_size; /* -m without a comma, which has no effect */
	enum sinkd_drain drain;
	uint64_t log_size;
	uint64_t flight_size;
	struct triggers triggers;

	const char *name;
	enum sinkd_priority priority;
	uint64_t wait_usec;
	uint64_t duration_usec;
	uint64_t max_size;
	bool share;
	bool no_start;

	struct delay delay;
	struct control_spec control;
	bool snapshots;
	bool snapshot_on_exit;
	bool from_now;
	bool kept;
	uint64_t kept_number; /* 0 for all of them */
	bool follow;

	const char *output;
	const char *summary;
	bool kcore;
	bool no_build_ids;
	bool no_build_id_cache;
	bool fail_on_gap;

	const char *symfs;
	bool tree;
	double percent_limit;
	size_t last;
	enum export_format format;
	const char *binary;
	size_t max_slices;

	uint64_t since_usec; /* since the epoch */
};

static inline bool options_name_task(const struct options *options)
{
	return options->n_pids > 0 || options->tid > 0 || options->unit || options->cgroup;
}

/* perf needs -a or -C beside -G, and they do not widen the target there either. */
static inline bool options_cpu_wide(const struct options *options)
{
	return (options->all_cpus || options->cpus) && !options_name_task(options);
}

/* A first range of -D that begins at 0 is started like any recording, before the command runs. */
static inline bool options_start_late(const struct options *options)
{
	return options->delay.given && (options->delay.n_toggles == 0 || options->delay.toggles_usec[0] > 0);
}

/* As in perf, a snapshot is as large as the trace buffer unless it has a size of its own. */
static inline uint64_t options_snapshot_size(const struct options *options)
{
	return options->flight_size ?: options->aux_size ?: USUAL_AUX_SIZE;
}

/* Beside another target, the command only sets how long to record. */
static inline bool options_trace_command(const struct options *options)
{
	return options->command && !options_name_task(options) && !options_cpu_wide(options);
}

/* Whether snapshots that triggers have kept are to be saved, each as FILE.NUMBER. */
static inline bool options_save_kept(const struct options *options)
{
	return options->triggers.count > 0 || (options->kept && options->kept_number == 0);
}

/* Whether those are all that is saved, so that FILE itself is not written. */
static inline bool options_save_only_kept(const struct options *options)
{
	return options_save_kept(options) && !options->snapshots;
}
