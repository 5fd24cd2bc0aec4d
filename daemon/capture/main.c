/* SPDX-License-Identifier: MIT */
/*
 * sinkd-capture: one process for each grant, because the kernel knows a sink's user by the thread that
 * opened the events. Here that is the main thread, which lives as long as the events do.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "drains.h"
#include "fileio.h"
#include "members.h"
#include "privilege.h"
#include "segment.h"
#include "triggers.h"
#include "units.h"
#include "window.h"

#define EXIT_USAGE 64

/* The parts of the one capture that this process serves. Each is changed only through its own functions. */
struct worker {
	struct capture_order order;
	struct log_writer writer;
	struct events events;
	struct gaps gaps;
	struct tracker tracker;
	struct collector collector;
	struct coverage coverage;
	struct drains *drains;
	struct members *members;   /* NULL unless the target is a group */
	struct triggers *triggers; /* NULL if there are none */
	bool target_gone;
	bool finished;
};

/* The kernel lowers its limit whenever samples take too long, and refuses a rate above it. */
static void limit_sample_rates(struct spec *spec)
{
	char text[32];
	uint64_t most;

	if (spec->n_samples == 0 ||
	    read_text_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", text, sizeof(text)) < 0 ||
	    parse_u64(text, &most) < 0)
		return;
	for (size_t i = 0; i < spec->n_samples; i++)
		spec->samples[i].frequency = MIN(spec->samples[i].frequency, most);
}

static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int open_events(struct worker *worker, struct failure *failure)
{
	_cleanup_(threads_done) struct threads threads;
	const struct spec *spec = &worker->order.spec;

	int r = threads_init(&threads, &worker->order, failure);
	if (r >= 0)
		r = events_init(&worker->events, spec, "/sys", failure);
	if (r >= 0 && tracker_init(&worker->tracker, spec, &worker->events.covered, &worker->gaps) < 0)
		r = fail_oom(failure);
	if (r >= 0 && spec_is_group(spec))
		r = members_new(&worker->order, &worker->collector, &worker->gaps, &worker->members, failure);
	if (r < 0)
		return r;

	threads.finder = worker->members ? members_finder(worker->members) : NULL;
	r = events_open(&worker->events, &threads, &worker->gaps, failure);
	if (worker->members)
		r = members_start(worker->members, r, failure);
	return r < 0 ? r : segment_put(&worker->writer.frames, &worker->events, &threads, failure);
}

static int set_up(struct worker *worker, struct failure *failure)
{
	int r = pread_full(CAPTURE_FD_ORDER, &worker->order, sizeof(worker->order), 0);
	if (r < 0 || worker->order.size != sizeof(worker->order))
		return fail(failure, -EPROTO, "sinkd was upgraded while running; restart it");
	limit_sample_rates(&worker->order.spec);
	raise_file_limit();

	r = log_writer_open(&worker->writer, worker->order.log_offset);
	if (r < 0)
		return fail(failure, r, "cannot map the session's log: %m");
	worker->writer.readers_are_traced =
		worker->order.spec.scope == SCOPE_CPUS && worker->order.spec.kernel;
	worker->collector = (struct collector){
		.events = &worker->events, .tracker = &worker->tracker, .writer = &worker->writer};
	r = open_events(worker, failure);
	if (r >= 0)
		r = drains_new(&worker->collector, worker->order.may_brake, &worker->drains, failure);
	if (r < 0)
		return r;

	/*
	 * Only a session that opens events later keeps the means: for a CPU that was offline, a new
	 * member, or a trigger's breakpoints.
	 */
	r = privilege_drop(!spec_has_one_target(&worker->order.spec) ||
			   spec_watches_functions(&worker->order.spec));
	if (r < 0)
		return fail(failure, r, "cannot drop the worker's capabilities: %m");
	if (worker->order.spec.n_triggers > 0)
		r = triggers_new(&worker->order, &worker->collector, &worker->triggers, failure);
	return r;
}

/* At the edges of a window and at a snapshot, so that no member that is missing goes unreported. */
static int update_members(struct worker *worker)
{
	if (!worker->members)
		return 0;

	int r = members_update(worker->members);
	members_report_left_out(worker->members);
	return r;
}

static int flush(struct worker *worker)
{
	int r = drains_flush(worker->drains);

	if (r >= 0 && worker->collector.started)
		r = coverage_check(&worker->coverage, &worker->collector);
	gaps_put(&worker->gaps, now_nsec(CLOCK_MONOTONIC), true, &worker->writer.frames);
	return r;
}

static int start(struct worker *worker, bool wait_for_exec)
{
	int r = drains_before_switch(worker->drains);

	if (r >= 0)
		r = window_open(&worker->collector, &worker->coverage, wait_for_exec);
	int after = drains_after_switch(worker->drains);
	return r < 0 ? r : after;
}

static int stop(struct worker *worker)
{
	if (!worker->collector.started)
		return flush(worker);

	int before = drains_before_switch(worker->drains);
	int r = window_close(&worker->collector, &worker->coverage);
	int after = drains_after_switch(worker->drains);
	return before < 0 ? before : r < 0 ? r : after;
}

/* This comes before any other report, which could make the broker drop the trace that led up to a trigger. */
static int serve_triggers(struct worker *worker, bool urgent)
{
	if (!worker->triggers)
		return 0;

	bool fired = triggers_update(worker->triggers);
	if (fired && worker->members)
		members_report_left_out(worker->members);
	int r = fired ? flush(worker) : 0;
	return r < 0 ? r : triggers_report(worker->triggers, urgent);
}

static int obey(struct worker *worker)
{
	enum capture_command command;
	int r = -EPROTO;

	ssize_t n = recv(CAPTURE_FD_SOCKET, &command, sizeof(command), 0);
	worker->finished = n <= 0 || command == CAPTURE_FINISH;
	if (n != sizeof(command))
		return n <= 0 ? 0 : r;

	/* A member that has left does not matter to a worker that is finishing anyway. */
	int updated = update_members(worker);
	if (updated < 0 && (updated != -ESTALE || !worker->finished))
		return updated;

	if ((command == CAPTURE_START || command == CAPTURE_ARM) && !worker->collector.started) {
		r = start(worker, command == CAPTURE_ARM);
	} else if (command == CAPTURE_STOP || command == CAPTURE_FINISH) {
		r = stop(worker);
	} else if (command == CAPTURE_FLUSH) {
		r = flush(worker);
	}
	if (r >= 0)
		r = serve_triggers(worker, true);
	if (r < 0)
		return r;
	return worker->finished
		       ? log_writer_report_finish(&worker->writer,
						  !worker->members && events_have_tasks(&worker->events))
		       : log_writer_report(&worker->writer, CAPTURE_DONE);
}

static int tick(struct worker *worker)
{
	int r = drains_tick(worker->drains);

	if (r >= 0 && worker->collector.stray)
		r = collect_strays(&worker->collector);
	if (r >= 0 && worker->members && now_nsec(CLOCK_MONOTONIC) >= members_next_due(worker->members))
		r = members_update(worker->members);
	if (r >= 0 && now_nsec(CLOCK_MONOTONIC) >= coverage_next_due(&worker->coverage, &worker->collector))
		r = coverage_check(&worker->coverage, &worker->collector);
	if (r >= 0)
		r = serve_triggers(worker, false);
	gaps_put(&worker->gaps, now_nsec(CLOCK_MONOTONIC), false, &worker->writer.frames);
	return r < 0 ? r : log_writer_report_soon(&worker->writer);
}

static int wait_until(struct pollfd *fds, size_t n, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	struct timespec timeout = timespec_from_nsec(deadline > now ? deadline - now : 0);

	if (ppoll(fds, n, deadline == UINT64_MAX ? NULL : &timeout, NULL) < 0 && errno != EINTR)
		return negative_errno();
	return 0;
}

/* Fills in one fd for each ring, in order. Returns whether any of them still has a task. */
static bool watch_rings(struct events *events, struct pollfd *fds)
{
	bool alive = false;

	CPUSET_FOREACH(cpu, &events->cpus) {
		*fds = (struct pollfd){.fd = ring_watched_fd(&events->rings[cpu]), .events = POLLIN};
		alive |= fds++->fd >= 0;
	}
	return alive;
}

static void note_hangups(struct events *events, const struct pollfd *fds)
{
	CPUSET_FOREACH(cpu, &events->cpus)
		if (fds++->revents & (POLLHUP | POLLERR))
			ring_watch_next(&events->rings[cpu]);
}

/*
 * For when no task has the events any more. A group may still have members that are left out, or gain
 * some.
 */
static bool has_lost_target(const struct worker *worker)
{
	return worker->members ? members_are_gone(worker->members) : !events_are_cpu_wide(&worker->events);
}

static int report_target_gone(struct worker *worker)
{
	int r = flush(worker) ?: serve_triggers(worker, true);

	worker->target_gone = true;
	return r < 0 ? r : log_writer_report(&worker->writer, CAPTURE_TARGET_GONE);
}

/* Sleeps until the next drain is due or, if none is, until a ring has a record. */
static int iterate(struct worker *worker)
{
	struct pollfd fds[1 + CPUS_MAX];
	uint64_t deadline = drains_next_due(worker->drains);
	size_t n = 1;

	fds[0] = (struct pollfd){.fd = CAPTURE_FD_SOCKET, .events = POLLIN};
	if (deadline == UINT64_MAX && watch_rings(&worker->events, fds + 1))
		n += cpuset_count(&worker->events.cpus);
	else if (deadline == UINT64_MAX && !worker->target_gone && has_lost_target(worker))
		return report_target_gone(worker);

	if (n > 1)
		deadline = drains_next_look(worker->drains);
	if (worker->members)
		deadline = MIN(deadline, members_next_due(worker->members));
	if (worker->triggers)
		deadline = MIN(deadline, triggers_next_due(worker->triggers));
	deadline = MIN(deadline, gaps_next_due(&worker->gaps));
	deadline = MIN(deadline, coverage_next_due(&worker->coverage, &worker->collector));
	int r = wait_until(fds, n, MIN(deadline, log_writer_next_due(&worker->writer)));
	if (r < 0)
		return r;
	if (n > 1) {
		note_hangups(&worker->events, fds + 1);
		drains_reset_timers(worker->drains);
	}
	if (fds[0].revents != 0)
		r = obey(worker);
	return r < 0 || worker->finished ? r : tick(worker);
}

static int run(struct worker *worker, struct failure *failure)
{
	int r = set_up(worker, failure);
	if (r < 0)
		return r;
	r = log_writer_report(&worker->writer, CAPTURE_READY);
	while (r >= 0 && !worker->finished)
		r = iterate(worker);
	if (r >= 0)
		return 0;

	/* The last chunk may show what led up to the failure, so it is saved if it still can be. */
	(void)stop(worker);
	(void)serve_triggers(worker, true);
	return fail(failure, r == -ESTALE && worker->members ? r : -EIO, "the capture failed: %s",
		    strerror(-r));
}

static void worker_done(struct worker *worker)
{
	triggers_free(worker->triggers);
	members_free(worker->members);
	drains_free(worker->drains);
	events_done(&worker->events);
	tracker_done(&worker->tracker);
	collector_done(&worker->collector);
	log_writer_close(&worker->writer);
}

int main(void)
{
	static struct worker worker;
	struct failure failure = {0};
	int type;

	if (getsockopt(CAPTURE_FD_SOCKET, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0) {
		(void)fputs("sinkd-capture is started by sinkd. To record, use sinkctl.\n", stderr);
		return EXIT_USAGE;
	}

	/* The broker runs us through an fd, whose number the kernel took for our name. */
	(void)prctl(PR_SET_NAME, "sinkd-capture");

	/*
	 * Only the broker ends a worker: by asking for a final drain, or by dying, which closes the
	 * socket.
	 */
	(void)signal(SIGTERM, SIG_IGN);
	(void)signal(SIGINT, SIG_IGN);

	int r = run(&worker, &failure);
	if (r < 0) {
		enum sinkd_gap_cause outdated =
			r == -ESTALE ? members_explain(worker.members, &failure) : SINKD_GAP_UNKNOWN;

		log_writer_report_failure(&worker.writer, &failure, outdated);
	}
	worker_done(&worker);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
