/* SPDX-License-Identifier: MIT */
/*
 * sinkd-capture: one process for each grant, because the kernel knows a sink's user by the thread that
 * opened the events. That is the main thread here, so it outlives them.
 */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "coverage.h"
#include "drain.h"
#include "events.h"
#include "fileio.h"
#include "pidfd.h"
#include "privilege.h"
#include "segment.h"
#include "units.h"
#include "window.h"

#define EXIT_USAGE 64

struct loop {
	bool lively; /* the last look found records, so more are likely */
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

static int read_order(struct worker *worker, struct failure *failure)
{
	int r = pread_full(CAPTURE_FD_ORDER, &worker->order, sizeof(worker->order), 0);
	if (r < 0 || worker->order.size != sizeof(worker->order))
		return fail(failure, -EPROTO, "sinkd was upgraded while running; restart it");

	limit_sample_rates(&worker->order.spec);
	r = output_open(&worker->output, worker->order.log_offset);
	if (r < 0)
		return fail(failure, r, "cannot map the session's log: %m");
	if (worker_is_cpu_wide(worker))
		return 0;

	/* Before Linux 6.9, a thread comes as the pidfd of its process. */
	r = task_from_tid(worker->order.spec.target.tid, &worker->target);
	if (r >= 0 && (!task_id_equal(worker->target.id, worker->order.spec.target) ||
		       pidfd_signal(CAPTURE_FD_TARGET, 0) == -ESRCH))
		r = -ESRCH;
	if (r == -ESRCH)
		return fail(failure, r, "the target has exited");
	return r < 0 ? fail(failure, r, "cannot look at the target: %m") : 0;
}

static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int set_up(struct worker *worker, struct failure *failure)
{
	raise_file_limit();
	int r = read_order(worker, failure);
	if (r >= 0)
		r = events_prepare(worker, failure);
	if (r >= 0 && ledger_init(&worker->ledger, &worker->order.spec, &worker->covered, &worker->gaps) < 0)
		r = fail_oom(failure);
	if (r >= 0)
		r = events_open(worker, failure);
	if (r >= 0)
		r = segment_put(worker, failure);
	if (r < 0)
		return r;
	worker->ledger.own_pid = (uint32_t)getpid();
	threads_done(&worker->threads);

	/* Only this thread can reopen a CPU that was offline as the same user of the sink. */
	r = privilege_drop(worker_is_cpu_wide(worker));
	if (r < 0)
		return fail(failure, r, "cannot drop the worker's capabilities: %m");
	return drain_prepare(worker, failure);
}

static int flush(struct worker *worker)
{
	int r = drain_flush(worker);

	if (r >= 0 && worker->started)
		r = coverage_check(worker);
	gaps_put(&worker->gaps, now_nsec(CLOCK_MONOTONIC), true, &worker->output.frames);
	return r;
}

static int obey(struct worker *worker, struct loop *loop)
{
	enum capture_command command;
	int r = -EPROTO;

	ssize_t n = recv(CAPTURE_FD_SOCKET, &command, sizeof(command), 0);
	if (n <= 0) {
		loop->finished = true;
		return 0;
	}
	if (n != sizeof(command))
		return r;

	loop->finished = command == CAPTURE_FINISH;
	if (command == CAPTURE_START || command == CAPTURE_ARM)
		r = worker->started ? 0 : window_open(worker, command == CAPTURE_ARM);
	else if (command == CAPTURE_STOP || command == CAPTURE_FINISH)
		r = worker->started ? window_close(worker) : flush(worker);
	else if (command == CAPTURE_FLUSH)
		r = flush(worker);
	return r < 0 ? r : output_report(&worker->output, CAPTURE_DONE);
}

static int tick(struct worker *worker, struct loop *loop)
{
	int r = drain_tick(worker);

	loop->lively = r > 0;
	if (r >= 0 && !worker->started)
		r = window_silence_strays(worker);
	if (r >= 0 && now_nsec(CLOCK_MONOTONIC) >= coverage_next_due(worker))
		r = coverage_check(worker);
	gaps_put(&worker->gaps, now_nsec(CLOCK_MONOTONIC), false, &worker->output.frames);
	return r < 0 ? r : output_report(&worker->output, CAPTURE_WROTE);
}

/* While records keep coming, a timer takes them in batches, instead of each one waking the worker. */
static bool runs_on_timer(const struct worker *worker, const struct loop *loop)
{
	return drain_is_pending(worker) || backlog_count(&worker->backlog) > 0 ||
	       (loop->lively && worker->order.spec.drain != DRAIN_OFF);
}

static int wait_until(struct pollfd *fds, size_t n, uint64_t deadline)
{
	uint64_t now = now_nsec(CLOCK_MONOTONIC);
	struct timespec timeout = timespec_from_nsec(deadline > now ? deadline - now : 0);

	if (ppoll(fds, n, deadline == UINT64_MAX ? NULL : &timeout, NULL) < 0 && errno != EINTR)
		return negative_errno();
	return 0;
}

/* Fills in one fd for each ring, in order. Returns how many of them still have a task. */
static size_t watch_rings(struct worker *worker, struct pollfd *fds)
{
	size_t n_alive = 0;

	CPUSET_FOREACH(cpu, &worker->cpus) {
		*fds = (struct pollfd){.fd = ring_watched_fd(&worker->rings[cpu]), .events = POLLIN};
		n_alive += fds++->fd >= 0;
	}
	return n_alive;
}

static void note_hangups(struct worker *worker, const struct pollfd *fds)
{
	CPUSET_FOREACH(cpu, &worker->cpus)
		if (fds++->revents & (POLLHUP | POLLERR))
			ring_watch_next(&worker->rings[cpu]);
}

static int report_target_gone(struct worker *worker, struct loop *loop)
{
	int r = flush(worker);

	loop->target_gone = true;
	return r < 0 ? r : output_report(&worker->output, CAPTURE_TARGET_GONE);
}

static int iterate(struct worker *worker, struct loop *loop)
{
	struct pollfd fds[1 + CPUS_MAX];
	size_t n = 1;
	uint64_t deadline = MIN(gaps_next_due(&worker->gaps), coverage_next_due(worker));

	deadline = MIN(deadline, output_next_due(&worker->output));
	fds[0] = (struct pollfd){.fd = CAPTURE_FD_SOCKET, .events = POLLIN};
	if (runs_on_timer(worker, loop))
		deadline = MIN(deadline, worker->last_drain + worker->pace.period);
	else if (watch_rings(worker, fds + 1) > 0)
		n += cpuset_count(&worker->cpus);
	else if (!loop->target_gone && !worker_is_cpu_wide(worker))
		return report_target_gone(worker, loop);

	int r = wait_until(fds, n, deadline);
	if (r < 0)
		return r;
	if (n > 1) {
		note_hangups(worker, fds + 1);
		worker->last_drain = now_nsec(CLOCK_MONOTONIC); /* nothing ran while we slept */
	}
	if (fds[0].revents != 0)
		r = obey(worker, loop);
	return r < 0 || loop->finished ? r : tick(worker, loop);
}

static int run(struct worker *worker, struct failure *failure)
{
	struct loop loop = {0};

	int r = set_up(worker, failure);
	if (r < 0)
		return r;
	r = output_report(&worker->output, CAPTURE_READY);
	while (r >= 0 && !loop.finished)
		r = iterate(worker, &loop);
	return r < 0 ? fail(failure, -EIO, "the capture failed: %s", strerror(-r)) : 0;
}

static void worker_done(struct worker *worker)
{
	events_close(worker);
	holders_free(TAKE_PTR(worker->holders));
	ledger_done(&worker->ledger);
	backlog_done(&worker->backlog);
	output_close(&worker->output);
	threads_done(&worker->threads);
	task_done(&worker->target);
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

	/* When the service stops, the broker asks for a final drain. Its death closes the socket. */
	(void)signal(SIGTERM, SIG_IGN);
	(void)signal(SIGINT, SIG_IGN);

	worker.target = TASK_NONE;
	int r = run(&worker, &failure);
	if (r < 0)
		output_report_failure(&worker.output, &failure);
	worker_done(&worker);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
