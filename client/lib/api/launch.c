/* SPDX-License-Identifier: MIT */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fileio.h"
#include "pidfd.h"
#include "reader.h"
#include "request.h"

#define STDIO_FDS 3

/* As a shell reports them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

enum launch_state {
	LAUNCH_NEW,
	LAUNCH_HELD,
	LAUNCH_RELEASED,
	LAUNCH_REAPED,
};

struct sinkd_launch {
	struct sinkd_error error;
	struct arena arena;
	char **argv;
	char **envp; /* NULL for the caller's */
	int directory_fd;
	int stdio[STDIO_FDS];
	sigset_t reset_signals;

	enum launch_state state;
	pid_t pid;
	int pidfd;
	int gate; /* a socket: one byte lets the child go, and it answers only with exec's errno */
	int status;
};

static char **copy_vector(struct sinkd_launch *launch, char *const *vector)
{
	size_t count = 0;

	while (vector && vector[count])
		count++;

	char **copy = arena_copy_strings(&launch->arena, (const char *const *)vector, count);
	if (!copy)
		(void)report_oom(error_first(&launch->error));
	return copy;
}

struct sinkd_launch *sinkd_launch_new(char *const *argv)
{
	struct sinkd_launch *launch = malloc(sizeof(*launch));
	if (!launch)
		return NULL;

	*launch = (struct sinkd_launch){
		.directory_fd = -1, .stdio = {-1, -1, -1}, .pid = -1, .pidfd = -1, .gate = -1};
	(void)sigemptyset(&launch->reset_signals);
	launch->argv = copy_vector(launch, argv);
	if (!argv || !argv[0])
		(void)report_invalid(&launch->error, "there is no program to run");
	return launch;
}

static void close_child_fds(struct sinkd_launch *launch)
{
	closep(&launch->directory_fd);
	FOREACH_ELEMENT(fd, launch->stdio)
		closep(fd);
}

void sinkd_launch_free(struct sinkd_launch *launch)
{
	if (!launch)
		return;

	if (launch->state == LAUNCH_HELD && pidfd_signal(launch->pidfd, SIGKILL) >= 0)
		while (sinkd_launch_wait(launch, NULL, NULL) == -EINTR)
			continue;
	close_child_fds(launch);
	closep(&launch->gate);
	closep(&launch->pidfd);
	arena_done(&launch->arena);
	free(launch);
}

void sinkd_launch_set_environment(struct sinkd_launch *launch, char *const *envp)
{
	if (launch)
		launch->envp = copy_vector(launch, envp);
}

void sinkd_launch_set_directory(struct sinkd_launch *launch, const char *path)
{
	if (!launch)
		return;

	closep(&launch->directory_fd);
	launch->directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (launch->directory_fd < 0)
		(void)report(error_first(&launch->error), SINKD_ERROR_INVALID, negative_errno(),
			     "cannot run in %s: %m", path);
}

void sinkd_launch_set_stdio(struct sinkd_launch *launch, int child_fd, int fd)
{
	if (!launch)
		return;
	if (child_fd < 0 || child_fd >= STDIO_FDS) {
		(void)report_invalid(error_first(&launch->error), "a standard stream is 0, 1 or 2, not %d",
				     child_fd);
		return;
	}

	closep(&launch->stdio[child_fd]);
	launch->stdio[child_fd] = duplicate_fd(fd);
	if (launch->stdio[child_fd] < 0)
		(void)report(error_first(&launch->error), SINKD_ERROR_INVALID, launch->stdio[child_fd],
			     "cannot give fd %d to the program: %m", fd);
}

void sinkd_launch_reset_signal(struct sinkd_launch *launch, int signal)
{
	if (launch && sigaddset(&launch->reset_signals, signal) < 0)
		(void)report_invalid(error_first(&launch->error), "there is no signal %d", signal);
}

/* The child: the host may have threads, so everything down to child_main is async-signal-safe. */

static void child_reset_signals(const struct sinkd_launch *launch)
{
	struct sigaction action;
	sigset_t none;

	for (int signal = 1; signal < NSIG; signal++)
		if (sigaction(signal, NULL, &action) == 0 &&
		    (action.sa_handler != SIG_IGN || sigismember(&launch->reset_signals, signal)))
			(void)sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool child_needs(const struct sinkd_launch *launch, int fd)
{
	FOREACH_ELEMENT(stdio, launch->stdio)
		if (*stdio == fd)
			return true;
	return fd == launch->directory_fd || fd == launch->gate || fd == launch->pidfd;
}

/* Closes now what exec would close. A child may be held for long, and must not keep the host's pipes open. */
static void child_close_fds(const struct sinkd_launch *launch)
{
	_Alignas(struct dirent64) char entries[4096];
	int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	ssize_t size;

	while ((size = getdents64(directory, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			int fd = 0;

			at += entry->d_reclen;
			if (entry->d_name[0] == '.')
				continue;
			for (const char *digit = entry->d_name; *digit; digit++)
				fd = fd * 10 + (*digit - '0');
			if (fd != directory && !child_needs(launch, fd) && fcntl(fd, F_GETFD) == FD_CLOEXEC)
				(void)close(fd);
		}
	}
	closep(&directory);
}

static bool child_await_release(const struct sinkd_launch *launch)
{
	struct pollfd fds[] = {{.fd = launch->gate, .events = POLLIN},
			       {.fd = launch->pidfd, .events = POLLIN}};
	char go;

	while (poll(fds, ELEMENTSOF(fds), -1) < 0 && errno == EINTR)
		continue;
	return recv(launch->gate, &go, sizeof(go), MSG_DONTWAIT) == sizeof(go);
}

static int child_exec(const struct sinkd_launch *launch)
{
	if (launch->directory_fd >= 0 && fchdir(launch->directory_fd) < 0)
		return errno;
	for (int fd = 0; fd < STDIO_FDS; fd++)
		if (launch->stdio[fd] >= 0 && dup2(launch->stdio[fd], fd) < 0)
			return errno;
	(void)execvpe(launch->argv[0], launch->argv, launch->envp ? launch->envp : environ);
	return errno;
}

/* Here the launch's gate is the child's end, and its pidfd the parent's. */
static _Noreturn void child_main(const struct sinkd_launch *launch)
{
	child_close_fds(launch);
	child_reset_signals(launch);
	if (!child_await_release(launch))
		_exit(EXIT_CANNOT_RUN);

	int code = child_exec(launch);
	(void)send(launch->gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Signals are blocked so that none of the host's handlers runs in the child. */
static pid_t fork_child(struct sinkd_launch *launch, int child_gate, int parent_pidfd)
{
	sigset_t all;
	sigset_t old;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &old);
	pid_t pid = _Fork();
	if (pid == 0) {
		launch->gate = child_gate;
		launch->pidfd = parent_pidfd;
		child_main(launch);
	}
	if (pid < 0)
		pid = negative_errno();
	(void)pthread_sigmask(SIG_SETMASK, &old, NULL);
	return pid;
}

static int spawn(struct sinkd_launch *launch)
{
	int pair[2];

	_cleanup_close_ int self = pidfd_acquire(getpid(), 0);
	if (self < 0)
		return self;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return negative_errno();

	_cleanup_close_ int gate = pair[0];
	_cleanup_close_ int child_gate = duplicate_fd(pair[1]); /* clear of the standard streams */
	closep(&pair[1]);
	pid_t pid = child_gate < 0 ? child_gate : fork_child(launch, child_gate, self);
	if (pid < 0)
		return pid;

	launch->pidfd = pidfd_acquire(pid, 0);
	if (launch->pidfd < 0) {
		(void)shutdown(gate, SHUT_RDWR);
		(void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		return take_fd(&launch->pidfd);
	}
	launch->pid = pid;
	launch->gate = take_fd(&gate);
	launch->state = LAUNCH_HELD;
	close_child_fds(launch);
	return 0;
}

int sinkd_launch_spawn(struct sinkd_launch *launch, struct sinkd_error *error)
{
	if (!launch)
		return report_oom(error);
	if (launch->error.code < 0)
		return error_forward(error, &launch->error);
	if (launch->state != LAUNCH_NEW)
		return report_invalid(error, "a launch can be spawned only once");

	int r = spawn(launch);
	return r < 0 ? report(error, SINKD_ERROR_FAILED, r, "cannot make a process for %s: %m",
			      launch->argv[0])
		     : 0;
}

pid_t sinkd_launch_get_pid(const struct sinkd_launch *launch)
{
	return launch ? launch->pid : -1;
}

int sinkd_launch_get_pidfd(const struct sinkd_launch *launch)
{
	return launch ? launch->pidfd : -1;
}

int sinkd_launch_run(struct sinkd_launch *launch, struct sinkd_error *error)
{
	int code;

	if (!launch || launch->state != LAUNCH_HELD)
		return report_invalid(error, "the launch holds no child");

	_cleanup_close_ int gate = take_fd(&launch->gate);
	launch->state = LAUNCH_RELEASED;
	ssize_t size = send(gate, "", 1, MSG_NOSIGNAL);
	if (size > 0)
		size = TEMP_FAILURE_RETRY(recv(gate, &code, sizeof(code), 0));
	if (size < 0)
		return report(error, SINKD_ERROR_NO_TARGET, -ESRCH, "%s was killed before it could run",
			      launch->argv[0]);
	if (size > 0)
		return report(error, SINKD_ERROR_EXEC, -code, "cannot run %s: %m", launch->argv[0]);
	return 0;
}

static int wait_status(const siginfo_t *info)
{
	if (info->si_code == CLD_EXITED)
		return W_EXITCODE(info->si_status, 0);
	return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

int sinkd_launch_wait(struct sinkd_launch *launch, int *ret_status, struct sinkd_error *error)
{
	siginfo_t info = {0};

	if (!launch || launch->state == LAUNCH_NEW)
		return report_invalid(error, "the launch has no child");

	if (launch->state != LAUNCH_REAPED) {
		if (waitid(P_PIDFD, (id_t)launch->pidfd, &info, WEXITED) < 0) {
			int r = negative_errno();

			return report(error, r == -EINTR ? SINKD_ERROR_AGAIN : SINKD_ERROR_FAILED, r,
				      "cannot wait for %s: %m", launch->argv[0]);
		}
		launch->state = LAUNCH_REAPED;
		launch->status = wait_status(&info);
	}
	if (ret_status)
		*ret_status = launch->status;
	return 0;
}

DEFINE_CLEANUP(struct sinkd_lease *, sinkd_lease_free)

int sinkd_launch_trace(struct sinkd_launch *launch, struct sinkd_client *client,
		       struct sinkd_request *request, struct sinkd_lease **ret_lease,
		       struct sinkd_reader **ret_reader, struct sinkd_error *error)
{
	_cleanup_(sinkd_lease_freep) struct sinkd_lease *lease = NULL;
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;

	int r = launch && launch->state == LAUNCH_HELD ? 0 : sinkd_launch_spawn(launch, error);
	if (r < 0)
		return r;
	if (!request_has_wide_target(request))
		sinkd_request_set_launch(request, launch);

	r = sinkd_acquire(client, request, &lease, error);
	if (r >= 0)
		r = sinkd_lease_wait_ready(lease, SINKD_FOREVER, error);
	if (r >= 0)
		r = sinkd_lease_open_stream(lease, SINKD_FROM_OLDEST, &reader, error);
	if (r >= 0 && !sinkd_lease_is_shared(lease))
		r = sinkd_lease_start(lease, error);
	if (r >= 0)
		r = sinkd_launch_run(launch, error);
	if (r < 0)
		return r;

	*ret_lease = TAKE_PTR(lease);
	*ret_reader = TAKE_PTR(reader);
	return 0;
}
