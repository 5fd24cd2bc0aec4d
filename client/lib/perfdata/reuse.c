/* SPDX-License-Identifier: MIT */
#include "reuse.h"

#include <inttypes.h>
#include <search.h>
#include <sys/mman.h>

#include "build-id.h"
#include "vdso.h"

#define BLANK_NAME "[ambiguous]"
#define RANGES_MAX 4096U /* of one process */
#define BLANKS_MAX 65536U
#define SHOWN_PATH_MAX 256U

/*
 * An exec maps the program first, then its interpreter. Neither is ever unloaded. Their records may also
 * span a hole between their segments, where the kernel then puts the vdso or anything else that fits. That
 * is no reuse, even in a stream that begins too late to show the exec.
 */
#define MAPPED_BY_EXEC 2U

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t base; /* where offset 0 of the file would be */
	struct build_id id;
	bool permanent;  /* the program or its interpreter */
	bool fits_holes; /* the vdso or anonymous memory */
	unsigned execs;  /* how many the process had made when it mapped this */
	const char *path;
};

struct process {
	uint32_t pid;
	unsigned execs;
	unsigned mapped_since_exec;
	bool fixed_layout; /* its addresses are not randomised */
	bool exited;
	struct buffer ranges;
};

static void process_free(void *process)
{
	buffer_done(&((struct process *)process)->ranges);
	free(process);
}

void reuse_done(struct reuse *reuse)
{
	tdestroy(TAKE_PTR(reuse->processes), process_free);
	tdestroy(TAKE_PTR(reuse->paths), free);
	buffer_done(&reuse->blanks);
}

static int compare_processes(const void *first, const void *second)
{
	const struct process *a = first;
	const struct process *b = second;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct process *ensure_process(struct reuse *reuse, uint32_t pid)
{
	struct process *process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;

	process->pid = pid;
	struct process **found = (struct process **)tsearch(process, &reuse->processes, compare_processes);
	if (!found || *found != process)
		free(process);
	return found ? *found : NULL;
}

static int compare_paths(const void *first, const void *second)
{
	return strcmp(first, second);
}

static const char *keep_path(struct reuse *reuse, const char *path)
{
	char *copy = strdup(path);
	char **found = copy ? (char **)tsearch(copy, &reuse->paths, compare_paths) : NULL;

	if (!found || *found != copy)
		free(copy);
	return found ? *found : NULL;
}

static void tally(struct reuse_tally *tally, uint32_t pid, const char *earlier, const char *later)
{
	if (tally->count++ == 0)
		*tally = (struct reuse_tally){1, pid, earlier, later};
}

static bool is_same_code(const struct range *a, const struct range *b)
{
	if (a->base != b->base)
		return false;
	return a->id.size > 0 && b->id.size > 0 ? build_id_equal(a->id, b->id) : a->path == b->path;
}

static void note_overlap(struct reuse *reuse, const struct process *process, const struct range *earlier,
			 const struct range *later)
{
	bool is_new_program = process->mapped_since_exec == 0;
	uint64_t start = MAX(earlier->start, later->start);

	if (earlier->execs == later->execs || is_new_program || process->fixed_layout ||
	    reuse->blanked.count == BLANKS_MAX) {
		tally(&reuse->misread, process->pid, earlier->path, later->path);
		return;
	}

	struct named_mapping blank = {
		.map =
			{
				.header = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof(blank)},
				.pid = process->pid,
				.tid = process->pid,
				.address = start,
				.size = MIN(earlier->end, later->end) - start,
				.protection = PROT_READ | PROT_EXEC,
			},
		.path = BLANK_NAME,
		.sample = {.pid = process->pid, .tid = process->pid, .id = EVENT_ID(0)},
	};
	buffer_append(&reuse->blanks, &blank, sizeof(blank));
	tally(&reuse->blanked, process->pid, earlier->path, later->path);
}

/* Compares a new range with the process's others, and drops those that it covers. */
static void displace(struct reuse *reuse, struct process *process, struct range *later)
{
	struct range *ranges = (struct range *)process->ranges.data;
	size_t kept = 0;

	for (size_t i = 0; i < process->ranges.size / sizeof(*ranges); i++) {
		const struct range *earlier = &ranges[i];
		bool overlaps = earlier->start < later->end && later->start < earlier->end;
		bool same_exec = earlier->execs == later->execs;

		if (overlaps && is_same_code(earlier, later)) {
			later->permanent |= same_exec && earlier->permanent;
			process->fixed_layout |= !same_exec && process->mapped_since_exec > 0;
		} else if (overlaps && !(same_exec && (earlier->permanent || later->fits_holes))) {
			note_overlap(reuse, process, earlier, later);
		}
		if (earlier->start < later->start || earlier->end > later->end)
			ranges[kept++] = *earlier;
	}
	process->ranges.size = kept * sizeof(*ranges);
}

static int learn_mapping(struct reuse *reuse, const struct sinkd_mapping *mapping)
{
	struct process *process = ensure_process(reuse, mapping->pid);
	const char *path = keep_path(reuse, mapping->path);
	if (!process || !path)
		return -ENOMEM;

	struct range range = {
		.start = mapping->address,
		.end = add_saturating(mapping->address, mapping->size),
		.base = mapping->address - mapping->offset,
		.id = build_id_of_mapping(mapping),
		.permanent = process->execs > 0 && process->mapped_since_exec < MAPPED_BY_EXEC,
		.fits_holes = mapping->anonymous || streq(path, VDSO_NAME),
		.execs = process->execs,
		.path = path,
	};
	displace(reuse, process, &range);
	process->mapped_since_exec = MIN(process->mapped_since_exec + 1, MAPPED_BY_EXEC);

	/* A JIT makes very many anonymous mappings, and those have a warning of their own. */
	if (!mapping->anonymous && process->ranges.size < RANGES_MAX * sizeof(range))
		buffer_append(&process->ranges, &range, sizeof(range));
	return MIN(process->ranges.error, reuse->blanks.error);
}

static int learn_exec(struct reuse *reuse, uint32_t pid)
{
	struct process *process = ensure_process(reuse, pid);
	if (!process)
		return -ENOMEM;

	if (reuse->awaits_exec)
		process->ranges.size = 0;
	reuse->awaits_exec = false;
	process->execs++;
	process->mapped_since_exec = 0;
	process->fixed_layout = false;
	process->exited = false; /* the first thread exits when another one calls exec */
	return 0;
}

static int learn_fork(struct reuse *reuse, const struct record_fork *fork)
{
	const struct process *parent = ensure_process(reuse, fork->parent_pid);
	struct process *child = ensure_process(reuse, fork->pid);
	if (!parent || !child)
		return -ENOMEM;
	if (child->exited)
		tally(&reuse->pids, fork->pid, NULL, NULL);

	buffer_done(&child->ranges);
	*child = (struct process){
		.pid = fork->pid, .execs = parent->execs, .mapped_since_exec = MAPPED_BY_EXEC};

	/* The child never ran what its parent had mapped before the parent's last exec. */
	const struct range *ranges = (const struct range *)parent->ranges.data;
	for (size_t i = 0; i < parent->ranges.size / sizeof(*ranges); i++)
		if (ranges[i].execs == parent->execs)
			buffer_append(&child->ranges, &ranges[i], sizeof(*ranges));
	return child->ranges.error;
}

static int learn_exit(struct reuse *reuse, uint32_t pid)
{
	struct process *process = ensure_process(reuse, pid);
	if (!process)
		return -ENOMEM;

	process->exited = true;
	buffer_done(&process->ranges);
	return 0;
}

/* Every record of the kernel's has its time 24 bytes before its end, or, in a sample, 32 after its start. */
static uint64_t time_of(const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;

	return record->type == PERF_RECORD_SAMPLE ? words[4] : words[record->size / sizeof(*words) - 3];
}

int reuse_learn(struct reuse *reuse, const struct perf_event_header *record)
{
	const struct record_fork *fork = (const struct record_fork *)record;
	struct sinkd_mapping mapping;

	if (record->type >= RECORD_FINISHED_ROUND ||
	    record->size < sizeof(*record) + sizeof(struct sinkd_wire_sample_id))
		return 0;

	reuse->latest_time = MAX(reuse->latest_time, time_of(record));
	switch (record->type) {
	case PERF_RECORD_AUX: /* a late reader's stream may have trace without the exec that began it */
		reuse->awaits_exec = false;
		return 0;
	case PERF_RECORD_COMM:
		return record->misc & PERF_RECORD_MISC_COMM_EXEC
			       ? learn_exec(reuse, ((const struct record_task *)record)->pid)
			       : 0;
	case PERF_RECORD_FORK:
		return fork->pid == fork->tid && fork->pid != fork->parent_pid ? learn_fork(reuse, fork) : 0;
	case PERF_RECORD_EXIT:
		return fork->pid == fork->tid ? learn_exit(reuse, fork->pid) : 0;
	default:
		return record_get_mapping(record, &mapping) > 0 && mapping.pid != KERNEL_PID
			       ? learn_mapping(reuse, &mapping)
			       : 0;
	}
}

void reuse_put_blanks(const struct reuse *reuse, struct buffer *records)
{
	const struct named_mapping *blanks = (const struct named_mapping *)reuse->blanks.data;

	for (size_t i = 0; i < reuse->blanks.size / sizeof(*blanks); i++) {
		struct named_mapping blank = blanks[i];

		blank.sample.time = add_saturating(reuse->latest_time, 1);
		buffer_append(records, &blank, sizeof(blank));
	}
}

static void warn_of(const struct reuse_tally *tally, const char *consequence, char *text, size_t size)
{
	char earlier[SHOWN_PATH_MAX];
	char later[SHOWN_PATH_MAX];

	if (tally->count == 0)
		return;
	warning_begin(text, size, "process %" PRIu32 " mapped %s where %s had been, %s", tally->pid,
		      text_escape(later, sizeof(later), tally->later),
		      text_escape(earlier, sizeof(earlier), tally->earlier), consequence);
	if (tally->count > 1)
		text_append(text, size, " (%zu such places in all)", tally->count);
}

void reuse_warn(const struct reuse *reuse, char *text, size_t size)
{
	warn_of(&reuse->misread, "and perf misreads the earlier code's trace as the later's, or stops at it",
		text, size);
	warn_of(&reuse->blanked, "and perf cannot tell them apart, so it decodes neither at those addresses",
		text, size);
	if (reuse->pids.count > 0)
		warning_begin(text, size,
			      "two processes had the id %" PRIu32
			      ", and perf misreads the first's trace as the second's",
			      reuse->pids.pid);
}
