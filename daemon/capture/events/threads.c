/* SPDX-License-Identifier: MIT */
#include "threads.h"

#include <sys/stat.h>

#include "array.h"
#include "fileio.h"
#include "pidfd.h"
#include "procdir.h"

#define LINEAGE_MAX 256
/* A thread that has run for this many clock ticks has left any clone that it was in. */
#define CLONE_TICKS 3
#define CLONE_WAIT_NSEC (NSEC_PER_SEC / 4)

static int unless_gone(int error)
{
	return error == -ENOENT || error == -ESRCH ? 0 : error;
}

static bool is_alive(const struct thread *thread)
{
	return faccessat(thread->proc_fd, "stat", F_OK, 0) == 0;
}

static int compare_threads(const void *first, const void *second)
{
	const struct thread *a = first, *b = second;

	return order_of((uint64_t)a->pid, (uint64_t)b->pid) ?: order_of((uint64_t)a->tid, (uint64_t)b->tid);
}

/* The index of the first thread of an earlier scan that does not sort before these numbers. */
static size_t find_known(const struct threads *threads, pid_t pid, pid_t tid)
{
	size_t low = 0, high = threads->n_known;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_threads(threads_at(threads, middle), &(struct thread){.pid = pid, .tid = tid}) <
		    0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t count_alive(const struct threads *threads, size_t from, size_t to)
{
	size_t n = 0;

	for (size_t i = from; i < to; i++)
		n += is_alive(threads_at(threads, i));
	return n;
}

/* Going through the process's task directory makes sure that the thread is one of its own. */
static int add_thread(struct threads *threads, const struct task *process, pid_t tid, bool adopted)
{
	struct thread thread = {.pid = process->pid, .tid = tid, .adopted = adopted};
	char path[32];

	if (count_alive(threads, find_known(threads, thread.pid, tid),
			find_known(threads, thread.pid, tid + 1)) > 0)
		return 0;
	(void)snprintf(path, sizeof(path), "task/%d", tid);
	thread.proc_fd = openat(process->proc_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (thread.proc_fd < 0)
		return unless_gone(negative_errno());

	buffer_append(&threads->list, &thread, sizeof(thread));
	if (threads->list.error < 0)
		closep(&thread.proc_fd);
	return threads->list.error;
}

/*
 * Reading a task directory skips entries when threads exit meanwhile. Its link count tells how many there
 * are.
 */
static bool is_all_listed(const struct threads *threads, pid_t pid, size_t first_new, DIR *directory)
{
	struct stat st;

	return fstat(dirfd(directory), &st) < 0 ||
	       2 + count_alive(threads, find_known(threads, pid, 0), find_known(threads, pid + 1, 0)) +
			       count_alive(threads, first_new, threads_count(threads)) >=
		       st.st_nlink;
}

static int add_process(struct threads *threads, const struct task *process, bool adopted)
{
	_cleanup_closedir_ DIR *directory = open_directory_at(process->proc_fd, "task");
	size_t first_new = threads_count(threads);
	int r = 0;

	if (!directory)
		return unless_gone(negative_errno());
	for (pid_t tid; r >= 0 && (tid = next_numbered_entry(directory));)
		r = add_thread(threads, process, tid, adopted);
	threads->incomplete |= !is_all_listed(threads, process->pid, first_new, directory);
	return r;
}

int threads_adopt(struct threads *threads, const struct task *process)
{
	struct task_status status;

	threads->in_pid_namespace |= task_read_status(process, &status) == 0 && status.in_pid_namespace;
	return add_process(threads, process, true);
}

/* A child from before the first grant was never traced, and so its own children were not either. */
static bool descends_from_target(const struct task *process, const struct capture_order *order)
{
	struct task_id lineage[LINEAGE_MAX];

	if (process->pid == order->spec.pid || process->id.start_ticks < order->adopt_since_ticks)
		return false;

	size_t n = task_read_lineage(process, lineage, ELEMENTSOF(lineage));
	for (size_t i = 0; i < n; i++) {
		if (lineage[i].tid == order->spec.pid || survivors_include(&order->survivors, lineage[i]))
			return true;
		if (lineage[i].start_ticks < order->adopt_since_ticks)
			break;
	}
	return false;
}

static enum verdict judge(const struct task *task, const struct capture_order *order)
{
	return order->restricted ? credentials_judge(&order->credentials, task) : VERDICT_ALLOWED;
}

static int adopt(struct threads *threads, pid_t pid, struct gaps *gaps)
{
	const struct capture_order *order = threads->order;
	_cleanup_(task_done) struct task process = TASK_NONE;

	int r = task_from_tid(pid, &process);
	if (r < 0)
		return unless_gone(r);
	/* The lineage names the target by its number, which may be reused once the target is gone. */
	if (!descends_from_target(&process, order) || faccessat(threads->target.proc_fd, "stat", F_OK, 0) < 0)
		return 0;

	enum verdict verdict = judge(&process, order);
	if (verdict == VERDICT_ALLOWED)
		return threads_adopt(threads, &process);
	if (verdict != VERDICT_EXITED && gaps)
		gaps_add(gaps, loss_now(SINKD_GAP_PRIVILEGED_EXEC, false, SINKD_CPU_ANY),
			 "process %d %s, and is not traced", pid, verdict_describe(verdict));
	return 0;
}

/* Nothing tells which thread made another, so a thread's own cannot be picked out from its siblings. */
static void report_younger_threads(const struct threads *threads, struct gaps *gaps)
{
	_cleanup_closedir_ DIR *directory = open_directory_at(threads->target.proc_fd, "task");

	for (pid_t tid; directory && (tid = next_numbered_entry(directory));) {
		_cleanup_(task_done) struct task thread = TASK_NONE;

		if (tid != threads->target.id.tid && task_from_tid(tid, &thread) == 0 &&
		    thread.id.start_ticks >= threads->order->adopt_since_ticks) {
			gaps_add_lasting(
				gaps, "threads that the target made before this grant cannot be found again");
			return;
		}
	}
}

int threads_init(struct threads *threads, const struct capture_order *order, struct failure *failure)
{
	*threads = (struct threads){.order = order, .target = TASK_NONE};
	if (!spec_has_one_target(&order->spec))
		return 0;

	/*
	 * Before Linux 6.9 a pidfd cannot name a thread, so the target is looked up by number and
	 * compared.
	 */
	int r = task_from_tid(order->spec.target.tid, &threads->target);
	if (r == -ESRCH || (r >= 0 && (!task_id_equal(threads->target.id, order->spec.target) ||
				       pidfd_signal(CAPTURE_FD_TARGET, 0) == -ESRCH)))
		return fail(failure, -ESRCH, "the target has exited");
	return r < 0 ? fail(failure, r, "cannot look at the target: %m") : 0;
}

int threads_scan(struct threads *threads, struct gaps *gaps)
{
	const struct capture_order *order = threads->order;
	const struct task *target = &threads->target;
	bool first = threads_count(threads) == 0;

	array_sort(&threads->list, sizeof(struct thread), compare_threads);
	threads->n_known = threads_count(threads);
	threads->incomplete = false;
	if (first && order->survivors.count > SURVIVORS_MAX && !threads->late)
		gaps_add_lasting(
			gaps,
			"of so many processes, those whose parent has exited cannot all be found again");
	if (threads->finder)
		return threads->finder->find(threads->finder, threads);

	int r = order->spec.scope == SCOPE_THREAD ? add_thread(threads, target, target->id.tid, false)
						  : add_process(threads, target, false);
	if (r < 0 || order->generation == 0 || !order->spec.inherit)
		return r;
	if (first && order->spec.scope == SCOPE_THREAD)
		report_younger_threads(threads, gaps);

	_cleanup_closedir_ DIR *proc = opendir("/proc");
	if (!proc)
		return negative_errno();
	for (pid_t pid; r >= 0 && (pid = next_numbered_entry(proc));)
		r = adopt(threads, pid, first ? gaps : NULL);
	return r;
}

/* The CPU time of a thread that may be within a clone, or UINT64_MAX: a clone never sleeps interruptibly. */
static uint64_t ticks_if_busy(const struct thread *thread)
{
	char text[1024];
	char *field =
		read_text_at(thread->proc_fd, "stat", text, sizeof(text)) < 0 ? NULL : strrchr(text, ')');

	if (!field || (strncmp(field, ") R", 3) != 0 && strncmp(field, ") D", 3) != 0))
		return UINT64_MAX;
	for (int skip = 0; field && skip < 12; skip++)
		field = strchr(field + 1, ' ');
	if (!field)
		return UINT64_MAX;
	uint64_t user = strtoull(field, &field, 10);
	return user + strtoull(field, NULL, 10);
}

void threads_await_clones(struct threads *threads, size_t first)
{
	uint64_t deadline = now_nsec(CLOCK_MONOTONIC) + CLONE_WAIT_NSEC;

	for (size_t i = first; i < threads_count(threads); i++)
		threads_at(threads, i)->clear_at =
			add_saturating(ticks_if_busy(threads_at(threads, i)), CLONE_TICKS);
	for (size_t i = first; i < threads_count(threads); i++) {
		const struct thread *thread = threads_at(threads, i);

		while (thread->clear_at != UINT64_MAX && ticks_if_busy(thread) < thread->clear_at &&
		       now_nsec(CLOCK_MONOTONIC) < deadline)
			(void)usleep(2000);
	}
}

void threads_done(struct threads *threads)
{
	for (size_t i = 0; i < threads_count(threads); i++)
		closep(&threads_at(threads, i)->proc_fd);
	buffer_done(&threads->list);
	task_done(&threads->target);
}

bool thread_is_there(const struct thread *thread, const struct capture_order *order)
{
	_cleanup_(task_done) struct task task = TASK_NONE;

	/* The broker rechecks only the target. This one may have run a setuid program since the scan. */
	if (thread->adopted &&
	    (task_from_tid(thread->tid, &task) < 0 || judge(&task, order) != VERDICT_ALLOWED))
		return false;
	return is_alive(thread);
}

int thread_open_adopted_process(const struct thread *thread, const struct capture_order *order)
{
	if (!thread->adopted || thread->tid != thread->pid || !thread_is_there(thread, order))
		return -ESRCH;

	int fd = openat(thread->proc_fd, "../..", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -ESRCH : fd;
}
