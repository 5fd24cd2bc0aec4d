/* SPDX-License-Identifier: MIT */
#include "members.h"

#include "privilege.h"
#include "roster.h"
#include "segment.h"

/* The kernel does not tell of a process that changes cgroup, so the group is listed this often. */
#define SCAN_INTERVAL_NSEC (NSEC_PER_SEC / 10)
/* Scans, and likewise checks of access, are spaced out so that they take at most this share of the time. */
#define REST_FACTOR 10
/*
 * The events of adopted processes stay open after those exit, so after this many the worker has itself
 * replaced.
 */
#define ADOPTIONS_MAX 1024U

struct members {
	const struct capture_order *order;
	const struct spec_group *group;
	struct collector *collector;
	struct gaps *gaps;
	struct thread_finder finder;
	struct log_gate gate;
	int cgroup_root;

	struct roster roster;
	struct buffer forks; /* of pid_t: processes that the records show to have inherited the events */
	bool started;        /* the first events are open */
	unsigned n_scans;
	uint64_t overflows_seen; /* of the rings of records */
	bool forks_unseen; /* some may have left no record, so the children of traced processes are looked for
			      too */
	uint64_t detachments_seen;
	unsigned n_adoptions;
	uint64_t next_scan;
	uint64_t next_check;
	uint64_t last_inhabited;

	enum sinkd_gap_cause outdated;
	char why[GAP_TEXT_MAX];
};

#define PID_AT(buffer, index) (((const pid_t *)(buffer)->data)[index])
#define PID_COUNT(buffer) ((buffer)->size / sizeof(pid_t))

static enum verdict judge(const struct members *members, const struct member *member)
{
	return members->order->restricted ? credentials_judge(&members->order->credentials, &member->task)
					  : VERDICT_ALLOWED;
}

static bool is_forbidden(enum verdict verdict)
{
	return verdict != VERDICT_ALLOWED && verdict != VERDICT_EXITED;
}

static bool may_have_events(const struct members *members, const struct member *member)
{
	return members->started && events_may_cover(members->collector->events, member->pid);
}

static int ask_for_new_worker(struct members *members, enum sinkd_gap_cause cause,
			      const struct member *member, const char *what)
{
	members->outdated = cause;
	(void)snprintf(members->why, sizeof(members->why), "process %d %s", member->pid, what);
	return -ESTALE;
}

static int note_forks(struct members *members)
{
	int r = members->forks.error;

	for (size_t i = 0; r >= 0 && i < PID_COUNT(&members->forks); i++) {
		pid_t pid = PID_AT(&members->forks, i);
		struct member *member = roster_find(&members->roster, pid);

		if (member && task_has_exited(&member->task))
			roster_remove(&members->roster, TAKE_PTR(member));
		if (!member && (r = roster_add(&members->roster, pid, &member)) == -ESRCH)
			r = 0;
		if (member)
			member->state = MEMBER_TRACED;
	}
	members->forks.size = 0;
	return r;
}

static void report_left_out(struct members *members, const char *names)
{
	if (*names && members->collector->started)
		gaps_add(members->gaps, loss_now(SINKD_GAP_LEFT_OUT, false, SINKD_CPU_ANY), "%s", names);
}

static void forget_exited(struct members *members)
{
	char names[GAP_TEXT_MAX] = "";

	TAILQ_FOREACH_SAFE(member, &members->roster.all, link) {
		member->listed = false;
		if (!task_has_exited(&member->task))
			continue;
		if (member->state == MEMBER_LEFT_OUT && member->verdict != VERDICT_EXITED)
			member_describe(member, names, sizeof(names));
		roster_remove(&members->roster, member);
	}
	report_left_out(members, names);
}

void members_report_left_out(struct members *members)
{
	char names[GAP_TEXT_MAX] = "";
	const struct member *member;

	TAILQ_FOREACH(member, &members->roster.all, link)
		if (member->state == MEMBER_LEFT_OUT && member->verdict != VERDICT_EXITED)
			member_describe(member, names, sizeof(names));
	report_left_out(members, names);
}

static bool is_in_cgroup(const struct members *members, const struct member *member)
{
	char path[CGROUP_PATH_MAX];

	return task_read_cgroup(&member->task, path) == 0 && cgroup_contains(members->group->cgroup, path);
}

static bool is_named(const struct members *members, const struct member *member)
{
	for (size_t i = 0; i < members->group->n_processes; i++)
		if (task_id_equal(members->group->processes[i], member->task.id))
			return true;
	return false;
}

static const struct member *parent_of(const struct members *members, const struct member *member)
{
	struct task_status status;

	return task_read_status(&member->task, &status) < 0 ? NULL
							    : roster_find(&members->roster, status.parent);
}

/* A listing gives only numbers, and one of them may have passed to another process before it was pinned. */
static bool belongs(const struct members *members, const struct member *member)
{
	if (members->order->spec.scope == SCOPE_CGROUP)
		return is_in_cgroup(members, member);
	if (is_named(members, member) || survivors_include(&members->order->survivors, member->task.id))
		return true;
	return parent_of(members, member) &&
	       (members->group->children || member->task.id.start_ticks >= members->order->adopt_since_ticks);
}

/* Tracing the broker or a worker would make more trace with each drain, and would deny an anchor its event.
 */
static bool is_part_of_sinkd(const struct member *member)
{
	struct task_status status;

	return member->pid == getppid() ||
	       (task_read_status(&member->task, &status) == 0 && status.parent == getppid());
}

/* For a process that has trace events. Unless it has inherited ours, someone else is tracing it. */
static bool may_be_heir(const struct members *members, const struct member *member)
{
	const struct member *parent = parent_of(members, member);

	return parent && parent->state != MEMBER_LEFT_OUT &&
	       member->task.id.start_ticks >= parent->adopted_at_ticks;
}

static void admit_if_allowed(struct members *members, struct member *member)
{
	enum verdict verdict = judge(members, member);

	/*
	 * One that was left out and is now on its way out keeps its first reason, so that it is still named.
	 */
	if (verdict != VERDICT_EXITED || member->verdict == VERDICT_ALLOWED)
		member->verdict = verdict;
	if (verdict != VERDICT_ALLOWED)
		return;
	member->part_of_sinkd = is_part_of_sinkd(member);
	if (member->part_of_sinkd)
		return;

	member->late = !may_have_events(members, member);
	member->adopted_at_ticks = member->late ? task_ticks_now() : 0;
	if (member->late ? !members->started || !events_are_taken(members->collector->events, &member->task)
			 : may_be_heir(members, member))
		member->state = MEMBER_ADOPTING;
}

/* Sets `ret` to NULL if the process is not a member, or has had its turn in this scan. */
static int consider(struct members *members, pid_t pid, struct member **ret)
{
	struct member *member = roster_find(&members->roster, pid);
	bool is_new = !member;

	*ret = NULL;
	if (is_new) {
		int r = roster_add(&members->roster, pid, &member);
		if (r < 0)
			return r == -ESRCH ? 0 : r;
		if (!belongs(members, member)) {
			roster_remove(&members->roster, member);
			return 0;
		}
	}
	if (member->listed)
		return 0;
	member->listed = true;
	if (member->state == MEMBER_LEFT_OUT)
		admit_if_allowed(members, member);
	/*
	 * Any process that is first seen once events are open may have inherited them, even without a FORK
	 * record.
	 */
	if (is_new && members->n_scans > 1 && is_forbidden(member->verdict) &&
	    events_may_cover(members->collector->events, member->pid) && is_forbidden(judge(members, member)))
		return ask_for_new_worker(members, SINKD_GAP_WITHHELD, member,
					  verdict_describe(member->verdict));
	*ret = member;
	return 0;
}

/* Where to begin looking. For several processes, the scan goes on from these through their children. */
static int list_candidates(struct members *members, struct buffer *pids)
{
	const struct survivors *survivors = &members->order->survivors;
	const struct member *member;

	if (members->order->spec.scope == SCOPE_CGROUP) {
		if (cgroup_list_processes(members->cgroup_root, members->group->cgroup, pids) < 0)
			gaps_add_lasting(
				members->gaps,
				"some cgroups below the target are too many to list, or closed to sinkd");
		return pids->error;
	}
	for (size_t i = 0; !members->started && i < members->group->n_processes; i++)
		buffer_append(pids, &members->group->processes[i].tid, sizeof(pid_t));
	if (!members->started)
		buffer_append(pids, survivors->pids, MIN(survivors->count, SURVIVORS_MAX) * sizeof(pid_t));
	TAILQ_FOREACH(member, &members->roster.all, link)
		if (member->state != MEMBER_TRACED || members->forks_unseen)
			buffer_append(pids, &member->pid, sizeof(pid_t));
	return pids->error;
}

/* A traced process passes its events on, so its children need no looking for. */
static bool wants_children(const struct members *members, const struct member *member)
{
	const struct spec *spec = &members->order->spec;

	return spec->scope == SCOPE_PROCESSES && (member->state != MEMBER_TRACED || members->forks_unseen) &&
	       (spec->inherit || (spec->group.children && !members->started));
}

/* At a privileged exec the kernel takes the events off, so that process has to be judged and adopted anew. */
static void leave_out_detached(struct members *members)
{
	struct member *member;

	if (members->detachments_seen == members->collector->tracker->n_detachments)
		return;
	members->detachments_seen = members->collector->tracker->n_detachments;
	TAILQ_FOREACH(member, &members->roster.all, link)
		if (member->state == MEMBER_TRACED && !may_have_events(members, member))
			member->state = MEMBER_LEFT_OUT;
}

static int find_threads(struct thread_finder *finder, struct threads *threads)
{
	struct members *members = container_of(finder, struct members, finder);
	_cleanup_buffer_ struct buffer pids = {0};

	members->n_scans++;
	forget_exited(members);
	int r = note_forks(members);
	leave_out_detached(members);
	if (r >= 0)
		r = list_candidates(members, &pids);
	for (size_t i = 0; r >= 0 && i < PID_COUNT(&pids); i++) {
		struct member *member;

		r = consider(members, PID_AT(&pids, i), &member);
		if (r >= 0 && member && member->state == MEMBER_ADOPTING)
			r = threads_adopt(threads, &member->task);
		if (r >= 0 && member && wants_children(members, member))
			r = task_list_children(&member->task, &pids);
	}
	return r;
}

static void finish_adoptions(struct members *members)
{
	struct member *member;

	TAILQ_FOREACH(member, &members->roster.all, link) {
		if (member->state != MEMBER_ADOPTING)
			continue;
		/* It got no events if it could not be traced at the moment when they were opened. */
		if (!events_may_cover(members->collector->events, member->pid)) {
			member->state = MEMBER_LEFT_OUT;
			member->verdict = VERDICT_UNREADABLE;
			continue;
		}
		member->state = MEMBER_TRACED;
		members->n_adoptions += members->started;
		if (member->late && members->collector->started)
			gaps_add(members->gaps, loss_now(SINKD_GAP_LATE_TASK, false, SINKD_CPU_ANY),
				 "process %d ran before it was found", member->pid);
	}
}

/* Names and mappings go into the log once the tracking events are on, and before there is any trace. */
static int adopt_newcomers(struct members *members)
{
	struct collector *collector = members->collector;
	_cleanup_(threads_done) struct threads threads = {
		.order = members->order, .target = TASK_NONE, .finder = &members->finder, .late = true};
	struct failure failure;

	int r = events_adopt(collector->events, &threads, members->gaps, &failure);
	if (r < 0 || threads_count(&threads) == 0)
		return r;
	size_t start = collector->writer->frames.size;
	r = segment_put_newcomers(&collector->writer->frames, collector->events, &threads);
	collector_show_frames(collector, start);
	if (r >= 0 && collector->started) {
		tracker_set_live(collector->tracker, false);
		r = events_switch(collector->events, collector->events->cpus, true) ?: collect(collector);
		tracker_set_live(collector->tracker, true);
	}
	finish_adoptions(members);
	return r;
}

/* The kernel cannot take inherited events off one task, so being rid of a process takes a new worker. */
static int dismiss_leavers(struct members *members)
{
	TAILQ_FOREACH_SAFE(member, &members->roster.all, link) {
		struct task_status status;

		if (member->listed || is_in_cgroup(members, member) ||
		    task_read_status(&member->task, &status) < 0 || status.exiting)
			continue;
		if (member->state == MEMBER_TRACED)
			return ask_for_new_worker(members, SINKD_GAP_RETARGETED, member, "left the cgroup");

		char name[GAP_TEXT_MAX] = "";
		member_describe(member, name, sizeof(name));
		report_left_out(members, name);
		roster_remove(&members->roster, member);
	}
	return 0;
}

static uint64_t rest_after(uint64_t began, uint64_t least)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);

	return now + MAX(least, REST_FACTOR * (now - began));
}

int members_update(struct members *members)
{
	uint64_t began = now_nsec(CLOCK_MONOTONIC);
	unsigned n_adoptions = members->n_adoptions;

	int r = collect(members->collector);
	members->forks_unseen |= members->collector->n_overflows != members->overflows_seen;
	members->overflows_seen = members->collector->n_overflows;
	if (r >= 0)
		r = privilege_use(true) ?: adopt_newcomers(members);
	/* A newcomer leaves no record of a child that it makes just before its tracking events come on. */
	members->forks_unseen = members->n_adoptions != n_adoptions;
	if (r >= 0 && members->order->spec.scope == SCOPE_CGROUP)
		r = dismiss_leavers(members);
	if (r >= 0 && members->n_adoptions > ADOPTIONS_MAX + members->roster.count) {
		members->outdated = SINKD_GAP_RETARGETED;
		(void)snprintf(members->why, sizeof(members->why), "%u processes have come and gone",
			       ADOPTIONS_MAX);
		r = -ESTALE;
	}
	if (members->roster.count > 0)
		members->last_inhabited = began;
	members->next_scan = rest_after(began, SCAN_INTERVAL_NSEC);
	return privilege_use(false) ?: r;
}

static int recheck(struct members *members)
{
	struct member *member;

	TAILQ_FOREACH(member, &members->roster.all, link) {
		enum verdict verdict =
			member->state != MEMBER_LEFT_OUT ? judge(members, member) : VERDICT_ALLOWED;

		if (!is_forbidden(verdict))
			continue;
		/*
		 * At a privileged exec the kernel has taken the events off, so nothing of that program is in
		 * the trace.
		 */
		if (may_have_events(members, member))
			return ask_for_new_worker(members, SINKD_GAP_WITHHELD, member,
						  verdict_describe(verdict));
		member->state = MEMBER_LEFT_OUT;
		member->verdict = verdict;
	}
	return 0;
}

/*
 * What the broker does for a single target: no trace goes to a reader before its tasks have been checked
 * again.
 */
static int check_access(struct log_gate *gate, bool urgent)
{
	struct members *members = container_of(gate, struct members, gate);
	uint64_t began = now_nsec(CLOCK_MONOTONIC);

	if (members->outdated == SINKD_GAP_WITHHELD)
		return -ESTALE;
	if (!urgent && began < members->next_check)
		return 0;

	int r = privilege_use(true) ?: note_forks(members) ?: recheck(members);
	members->next_check = rest_after(began, 0);
	return privilege_use(false) ?: r ?: 1;
}

uint64_t members_next_due(const struct members *members)
{
	return members->next_scan;
}

bool members_are_gone(const struct members *members)
{
	return members->roster.count == 0 && members->forks.size == 0 &&
	       (!*members->group->unit ||
		now_nsec(CLOCK_MONOTONIC) - members->last_inhabited > UNIT_RESTART_WAIT_USEC * NSEC_PER_USEC);
}

enum sinkd_gap_cause members_explain(const struct members *members, struct failure *failure)
{
	if (members->outdated != SINKD_GAP_UNKNOWN)
		failure_set(failure, -ESTALE, "%s", members->why);
	return members->outdated;
}

struct thread_finder *members_finder(struct members *members)
{
	return &members->finder;
}

int members_start(struct members *members, int opened, struct failure *failure)
{
	const struct member *member;

	TAILQ_FOREACH(member, &members->roster.all, link)
		if (opened == -ESRCH && member->state == MEMBER_LEFT_OUT &&
		    member->verdict != VERDICT_EXITED) {
			char name[GAP_TEXT_MAX] = "";

			member_describe(member, name, sizeof(name));
			return fail(
				failure, -EPERM,
				"none of the target's processes is yours to trace (%s); that needs an admin's authority",
				name);
		}
	if (members->outdated != SINKD_GAP_UNKNOWN)
		return -ESTALE;
	if (opened < 0)
		return opened;
	if (members->order->generation > 0 && members->order->spec.scope == SCOPE_PROCESSES &&
	    members->order->spec.inherit)
		gaps_add(members->gaps, loss_now(SINKD_GAP_LEFT_OUT, true, SINKD_CPU_ANY),
			 "a descendant that was made and orphaned before this grant cannot be found");

	finish_adoptions(members);
	members->started = true;
	members->last_inhabited = now_nsec(CLOCK_MONOTONIC);
	members->forks_unseen = true; /* the tracking events have only just come on */
	if (members->order->spec.inherit)
		members->collector->forks = &members->forks;
	if (members->order->restricted)
		members->collector->writer->gate = &members->gate;
	return 0;
}

int members_new(const struct capture_order *order, struct collector *collector, struct gaps *gaps,
		struct members **ret, struct failure *failure)
{
	struct members *members = *ret = malloc(sizeof(*members));
	if (!members)
		return fail_oom(failure);

	*members = (struct members){
		.order = order,
		.group = &order->spec.group,
		.collector = collector,
		.gaps = gaps,
		.finder.find = find_threads,
		.gate.check = check_access,
		.cgroup_root = order->spec.scope == SCOPE_CGROUP ? cgroup_open_root("/sys") : -1,
	};
	roster_init(&members->roster);
	if (order->spec.scope == SCOPE_CGROUP && members->cgroup_root < 0)
		return fail(failure, -EIO, "cannot open /sys/fs/cgroup");
	return 0;
}

struct members *members_free(struct members *members)
{
	if (!members)
		return NULL;
	roster_done(&members->roster);
	buffer_done(&members->forks);
	closep(&members->cgroup_root);
	free(members);
	return NULL;
}
