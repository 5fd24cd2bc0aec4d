/* SPDX-License-Identifier: MIT */
#include "worker.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fileio.h"
#include "loop.h"
#include "pidfd.h"

/* Both are below the bus's default of 25 s, so that a caller hears from us rather than timing out. */
#define OPEN_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define ANSWER_TIMEOUT_USEC (10 * USEC_PER_SEC)

#define REPORTS_PER_TURN 16
#define FIRST_FD CAPTURE_FD_SOCKET
#define N_FDS (CAPTURE_FD_FILTER + FILTERS_MAX - FIRST_FD)

struct worker {
	struct worker_listener *listener;
	int pidfd;
	int socket;
	struct event *readable;
	struct event *exit_event;
	struct event *timer;
	bool ready;
	bool finishing;
	unsigned unanswered;
	const char *trouble;
};

void worker_kill(struct worker *worker, const char *trouble)
{
	if (!worker->trouble)
		worker->trouble = trouble;
	(void)event_del(worker->readable);
	(void)pidfd_signal(worker->pidfd, SIGKILL);
}

bool worker_is_busy(const struct worker *worker)
{
	return !worker->ready || worker->unanswered > 0;
}

static void reset_timer(struct worker *worker)
{
	uint64_t limit = worker->ready ? ANSWER_TIMEOUT_USEC : OPEN_TIMEOUT_USEC;

	timer_set(worker->timer, worker_is_busy(worker) || worker->finishing ? limit : USEC_INFINITY);
}

/* Keeps track of what the worker owes us. False if it had no business to say this. */
static bool accept_report(struct worker *worker, struct capture_report *report, size_t size)
{
	if (size < CAPTURE_REPORT_SHORT)
		return false;

	switch (report->kind) {
	case CAPTURE_READY:
		if (worker->ready)
			return false;
		worker->ready = true;
		break;
	case CAPTURE_DONE:
		if (!worker->ready || worker->unanswered == 0)
			return false;
		worker->unanswered--;
		break;
	case CAPTURE_FAILED:
		report->failure.message[FAILURE_MESSAGE_MAX - 1] = '\0';
		worker->finishing = true;
		reset_timer(worker);
		return report->failure.error < 0;
	case CAPTURE_PROGRESS:
		break;
	case CAPTURE_WROTE:
	case CAPTURE_TARGET_GONE:
	case CAPTURE_FIRED:
	case CAPTURE_MISSED:
		return worker->ready;
	default:
		return false;
	}
	reset_timer(worker);
	return true;
}

static bool receive_one(struct worker *worker)
{
	struct capture_report report = {0};

	if (worker->trouble)
		return false;
	ssize_t n = recv(worker->socket, &report, sizeof(report), MSG_DONTWAIT);
	/* If the worker exited with commands unread, recv fails once, and then gives its last reports. */
	if (n < 0 && errno == ECONNRESET)
		return true;
	if (n == 0)
		(void)event_del(worker->readable);
	if (n <= 0)
		return false;

	if (!accept_report(worker, &report, (size_t)n)) {
		worker_kill(worker, "the capture worker broke the protocol");
		return false;
	}
	if (report.kind != CAPTURE_PROGRESS)
		worker->listener->report(worker->listener, &report);
	return true;
}

static void on_readable(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	for (int i = 0; i < REPORTS_PER_TURN && receive_one(userdata); i++)
		;
}

static void on_timeout(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	worker_kill(userdata, "the capture worker stopped answering, and was killed");
}

static void on_exit_event(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	struct worker *worker = userdata;
	siginfo_t info = {0};
	char trouble[64];

	while (receive_one(worker))
		;
	(void)waitid(P_PIDFD, (id_t)worker->pidfd, &info, WEXITED | WNOHANG);
	closep(&worker->pidfd);

	if (info.si_code == CLD_EXITED)
		(void)snprintf(trouble, sizeof(trouble), "the capture worker exited with status %d",
			       info.si_status);
	else
		(void)snprintf(trouble, sizeof(trouble), "the capture worker was killed by signal %d",
			       info.si_status);
	bool clean = info.si_code == CLD_EXITED && info.si_status == 0 && worker->finishing &&
		     !worker_is_busy(worker);
	worker->listener->exited(worker->listener, worker->trouble ?: clean ? NULL : trouble);
}

void worker_send(struct worker *worker, enum capture_command command)
{
	if (worker->finishing)
		return;
	/*
	 * This fails only if the worker has died, which its exit tells us. The socket always has room, since
	 * at most two commands are unanswered.
	 */
	(void)send(worker->socket, &command, sizeof(command), MSG_DONTWAIT | MSG_NOSIGNAL);
	worker->unanswered++;
	worker->finishing = command == CAPTURE_FINISH;
	reset_timer(worker);
}

struct launch {
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int copies[N_FDS];
	size_t n_copies;
};

static void launch_done(struct launch *launch)
{
	(void)posix_spawn_file_actions_destroy(&launch->actions);
	(void)posix_spawnattr_destroy(&launch->attributes);
	for (size_t i = 0; i < launch->n_copies; i++)
		closep(&launch->copies[i]);
}

/* Each fd is first copied above all the destinations, so that no dup2 overwrites a later one's source. */
static int launch_pass_fd(struct launch *launch, int fd, int destination)
{
	if (fd < 0)
		return 0;

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FD + N_FDS);
	if (copy < 0)
		return negative_errno();
	launch->copies[launch->n_copies++] = copy;
	return -posix_spawn_file_actions_adddup2(&launch->actions, copy, destination);
}

struct worker_program worker_program_open(const char *path)
{
	_cleanup_close_ int fd = open(path, O_PATH | O_CLOEXEC);
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FD + N_FDS); /* out of the way, as above */

	return (struct worker_program){path, copy < 0 ? negative_errno() : copy};
}

static int start_process(const struct worker_setup *setup, int socket, int order_fd, pid_t *ret)
{
	_cleanup_(launch_done) struct launch launch = {0};
	int fds[N_FDS] = {socket, setup->log_fd, order_fd, setup->target_fd};
	sigset_t signals;

	memcpy(fds + (CAPTURE_FD_FILTER - FIRST_FD), setup->filter_fds, FILTERS_MAX * sizeof(int));
	if (posix_spawn_file_actions_init(&launch.actions) != 0 ||
	    posix_spawnattr_init(&launch.attributes) != 0)
		return -ENOMEM;
	for (int i = 0; i < N_FDS; i++) {
		int r = launch_pass_fd(&launch, fds[i], FIRST_FD + i);
		if (r < 0)
			return r;
	}

	/* In its own group, a Ctrl-C for the broker does not cost the worker its final drain. */
	(void)sigemptyset(&signals);
	(void)posix_spawnattr_setsigmask(&launch.attributes, &signals);
	(void)posix_spawnattr_setflags(&launch.attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

	char *const argv[] = {(char *)setup->program.path, NULL};
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", setup->program.fd);
	return -posix_spawn(ret, path, &launch.actions, &launch.attributes, argv, environ);
}

static int start(struct worker *worker, const struct worker_setup *setup)
{
	int sockets[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
		return negative_errno();
	_cleanup_close_ int their_socket = sockets[1];
	worker->socket = sockets[0];

	_cleanup_close_ int order_fd = memfd_create("sinkd-order", MFD_CLOEXEC);
	if (order_fd < 0)
		return negative_errno();
	int r = pwrite_full(order_fd, setup->order, sizeof(*setup->order), 0);
	if (r < 0)
		return r;

	r = start_process(setup, their_socket, order_fd, &pid);
	if (r < 0)
		return r;
	/* The child's PID cannot be reused until we reap it. */
	worker->pidfd = pidfd_acquire(pid, 0);
	if (worker->pidfd < 0) {
		(void)kill(pid, SIGKILL);
		(void)waitpid(pid, NULL, 0);
		return worker->pidfd;
	}
	return 0;
}

DEFINE_CLEANUP(struct worker *, worker_free)

int worker_spawn(struct event_base *loop, const struct worker_setup *setup, struct worker **ret)
{
	_cleanup_(worker_freep) struct worker *worker = malloc(sizeof(*worker));
	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){.listener = setup->listener, .pidfd = -1, .socket = -1};

	int r = setup->program.fd < 0 ? setup->program.fd : start(worker, setup);
	if (r < 0)
		return r;

	worker->readable = event_watch(loop, worker->socket, EV_READ | EV_PERSIST, on_readable, worker);
	worker->exit_event = event_watch(loop, worker->pidfd, EV_READ, on_exit_event, worker);
	worker->timer = evtimer_new(loop, on_timeout, worker);
	if (!worker->readable || !worker->exit_event || !worker->timer)
		return -ENOMEM;
	reset_timer(worker);
	*ret = TAKE_PTR(worker);
	return 0;
}

struct worker *worker_free(struct worker *worker)
{
	if (!worker)
		return NULL;
	event_freep(&worker->readable);
	event_freep(&worker->exit_event);
	event_freep(&worker->timer);
	if (worker->pidfd >= 0)
		(void)pidfd_signal(worker->pidfd, SIGKILL);
	closep(&worker->pidfd);
	closep(&worker->socket);
	free(worker);
	return NULL;
}
