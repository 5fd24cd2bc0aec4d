/* SPDX-License-Identifier: MIT */
#include "watches.h"

#include <search.h>

#include "privilege.h"
#include "procdir.h"

/*
 * A thread may be within a clone while its breakpoints are opened, and that child inherits none or only some.
 * So its children get their own, up to the first one that is born after the shorter of these times, and in
 * any case only within the longer.
 */
#define CLOCK_SLACK_NSEC (NSEC_PER_SEC / 50)
#define CLONE_MAX_NSEC (2 * NSEC_PER_SEC)

/* A thread whose process has the function. */
struct watch {
	pid_t tid;
	uint64_t entry;
	struct breakpoints *breakpoints; /* its own or inherited; NULL if it could not be given any */
	bool may_be_cloning;
	struct calls calls;
	uint64_t n_stops; /* that of the watches, when the calls were last updated */

	/* Of the last instruction that made samples: its address, and the sets that made the first and the
	 * last. */
	uint64_t hit_address;
	const struct breakpoints *first_witness;
	const struct breakpoints *last_witness;
};

struct fork_record {
	struct perf_event_header header;
	pid_t pid, parent_pid, tid, parent_tid;
};

static int compare_watches(const void *first, const void *second)
{
	const struct watch *a = first, *b = second;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static struct watch *find(const struct watches *watches, pid_t tid)
{
	struct watch **found = tfind(&(struct watch){.tid = tid}, &watches->threads, compare_watches);

	return found ? *found : NULL;
}

static void free_watch(void *watch)
{
	breakpoints_unref(((struct watch *)watch)->breakpoints);
	free(watch);
}

void watches_done(struct watches *watches)
{
	tdestroy(TAKE_PTR(watches->threads), free_watch);
}

static void forget(struct watches *watches, pid_t tid)
{
	struct watch *watch = find(watches, tid);

	if (!watch)
		return;
	(void)tdelete(watch, &watches->threads, compare_watches);
	free_watch(watch);
}

static void note_failure(struct watches *watches, pid_t tid, int error)
{
	const char *why = error == -ENOSPC ? "it has too few hardware breakpoints free; end its debugger, or "
					     "its other triggers"
			  : error == -EMFILE
				  ? "the target has too many threads; raise LimitNOFILE in sinkd.service"
				  : strerror(-error);

	failure_set(&watches->failure, error == -EMFILE ? -EDQUOT : -EOPNOTSUPP,
		    "the trigger %.48s cannot watch thread %d: %s", watches->trigger->name, tid, why);
}

static struct watch *remember(struct watches *watches, pid_t tid, uint64_t entry)
{
	struct watch *watch = malloc(sizeof(*watch));

	forget(watches, tid);
	if (watch)
		*watch = (struct watch){.tid = tid, .entry = entry};
	if (watch && tsearch(watch, &watches->threads, compare_watches))
		return watch;
	free(watch);
	note_failure(watches, tid, -ENOMEM);
	return NULL;
}

/*
 * A record names a thread by a number, which may mean another by now. Only one of the target has trace
 * events, but for the siblings of a lone thread, which another lease may be tracing.
 */
static bool may_watch(const struct watches *watches, const struct task *thread)
{
	const struct capture_order *order = watches->order;

	if (order->spec.scope == SCOPE_THREAD && !order->spec.inherit &&
	    thread->id.tid != order->spec.target.tid)
		return false;
	return (!order->restricted || credentials_judge(&order->credentials, thread) == VERDICT_ALLOWED) &&
	       events_may_cover(watches->events, thread->id.tid) &&
	       faccessat(thread->proc_fd, "stat", F_OK, 0) == 0;
}

static int open_checked(struct watches *watches, struct watch *watch)
{
	_cleanup_(task_done) struct task thread = TASK_NONE;

	int r = task_from_tid(watch->tid, &thread);
	if (r < 0 || !may_watch(watches, &thread))
		return r;
	r = breakpoints_open(&watches->breakpoints, watches->events, watch->tid, watch->entry,
			     watches->trigger->kind == SINKD_TRIGGER_SLOW, &watch->breakpoints);
	/* They are still disabled, and the thread may have exited or run a privileged program meanwhile. */
	if (r >= 0 && !may_watch(watches, &thread))
		watch->breakpoints = breakpoints_unref(watch->breakpoints);
	watch->may_be_cloning = watch->breakpoints != NULL;
	return r;
}

/* A thread that is gone, or is not to be traced, stays without breakpoints. That is no failure. */
static int give_breakpoints(struct watches *watches, struct watch *watch)
{
	int r = privilege_use(true) ?: open_checked(watches, watch);

	return privilege_use(false) ?: r == -ESRCH ? 0 : r;
}

/* The function's address if this maps it, or 0. Devices are not compared: overlayfs and btrfs have two. */
static uint64_t find_entry(const struct spec_trigger *trigger, const struct record_mmap2 *map)
{
	bool same_file =
		map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID
			? map->build_id.size == trigger->build_id_size &&
				  memcmp(map->build_id.bytes, trigger->build_id, trigger->build_id_size) == 0
			: map->inode.number == trigger->inode;

	return same_file && trigger->offset - map->offset < map->size
		       ? map->address + (trigger->offset - map->offset)
		       : 0;
}

static void show_mapping(struct watches *watches, pid_t tid, const struct record_mmap2 *map, uint64_t entry)
{
	struct watch *watch = find(watches, tid);

	if (entry == 0 && watch && watch->entry - map->address < map->size)
		forget(watches, tid);
	if (entry == 0 || (watch && watch->entry == entry && watch->breakpoints))
		return;

	watch = remember(watches, tid, entry);
	int r = watch ? give_breakpoints(watches, watch) : 0;
	if (r < 0)
		note_failure(watches, tid, r);
}

static void follow_mapping(struct watches *watches, const struct record_mmap2 *map)
{
	const struct watch *watch = find(watches, (pid_t)map->tid);
	uint64_t entry = find_entry(watches->trigger, map);
	char path[32];

	if (entry == 0 && (!watch || watch->entry - map->address >= map->size))
		return;

	/* Even a thread that has exited needs its watch, for the children that it has made. */
	show_mapping(watches, (pid_t)map->tid, map, entry);
	(void)snprintf(path, sizeof(path), "/proc/%u/task", map->pid);
	_cleanup_closedir_ DIR *directory = opendir(path);
	for (pid_t tid; directory && (tid = next_numbered_entry(directory));)
		if (tid != (pid_t)map->tid)
			show_mapping(watches, tid, map, entry);
}

static bool surely_passes_on(const struct watches *watches, struct watch *parent, uint64_t fork_time)
{
	if (!parent->may_be_cloning)
		return parent->breakpoints != NULL;

	uint64_t born = fork_time + (uint64_t)watches->tracker->clock_offset;
	parent->may_be_cloning = born < parent->breakpoints->opened_at + CLOCK_SLACK_NSEC;
	return born > parent->breakpoints->opened_at + CLONE_MAX_NSEC;
}

static void follow_fork(struct watches *watches, const struct fork_record *fork, uint64_t time)
{
	struct watch *parent = find(watches, fork->parent_tid), *child = find(watches, fork->tid);

	if (!parent || !watches->order->spec.inherit ||
	    (child && child->breakpoints && child->breakpoints->tid == fork->tid))
		return;
	child = remember(watches, fork->tid, parent->entry);
	if (!child)
		return;

	bool inherited = surely_passes_on(watches, parent, time);
	int r = inherited ? 0 : give_breakpoints(watches, child);
	/* A child that has no room for its own has inherited them after all. */
	if (r < 0 && (r != -ENOSPC || !parent->breakpoints))
		note_failure(watches, fork->tid, r);
	if (child->breakpoints)
		child->breakpoints->inherited = breakpoints_ref(parent->breakpoints);
	else
		child->breakpoints = breakpoints_ref(parent->breakpoints);
	/* A child that was gone before it could get its own may have had none to pass on to its children. */
	child->may_be_cloning = !inherited && child->breakpoints;
}

void watches_follow(struct watches *watches, const struct record *record, const uint8_t *bytes)
{
	const struct perf_event_header *header = &record->header;
	struct record_mmap2 map;
	struct fork_record fork;

	if (header->type == PERF_RECORD_MMAP2 && header->size >= sizeof(map)) {
		memcpy(&map, bytes, sizeof(map));
		follow_mapping(watches, &map);
	} else if (header->type == PERF_RECORD_FORK && header->size >= sizeof(fork)) {
		memcpy(&fork, bytes, sizeof(fork));
		follow_fork(watches, &fork, record->sample.time);
	} else if (header->type == PERF_RECORD_EXIT ||
		   (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC))) {
		forget(watches, (pid_t)record->sample.tid);
	}
}

/* A thread that has both its own breakpoints and inherited ones makes a sample for each set at every hit. */
static bool is_echo(struct watch *watch, uint64_t address, const struct breakpoints *witness)
{
	bool echo = address == watch->hit_address && witness != watch->first_witness &&
		    witness != watch->last_witness;

	watch->hit_address = address;
	watch->first_witness = echo ? watch->first_witness : witness;
	watch->last_witness = witness;
	return echo;
}

bool watches_judge(struct watches *watches, const struct hit *hit, uint64_t *ret_nsec)
{
	struct watch *watch = find(watches, (pid_t)hit->sample.tid);
	const struct breakpoints *witness =
		watch ? breakpoints_find_event(watch->breakpoints, hit->sample.id) : NULL;

	*ret_nsec = 0;
	if (!witness || is_echo(watch, hit->address, witness))
		return false;
	if (watches->trigger->kind == SINKD_TRIGGER_CALL)
		return true;

	/* A call that was open at a stop may have returned unseen, and must not be paired with a later
	 * return. */
	if (watch->n_stops != watches->n_stops)
		watch->calls.depth = 0;
	watch->n_stops = watches->n_stops;
	if (hit->address == watch->entry)
		calls_enter(&watch->calls, hit);
	else
		*ret_nsec = calls_return(&watch->calls, hit);
	breakpoints_want_return(watch->breakpoints, calls_next_return(&watch->calls));
	return *ret_nsec > watches->trigger->limit_usec * NSEC_PER_USEC;
}

void watches_apply(struct watches *watches, bool enabled)
{
	struct breakpoints *breakpoints;

	watches->n_stops += watches->enabled && !enabled;
	watches->enabled = enabled;
	LIST_FOREACH(breakpoints, &watches->breakpoints, link) {
		int r = breakpoints_apply(breakpoints, enabled);
		if (r < 0)
			note_failure(watches, breakpoints->tid, r);
	}
}
