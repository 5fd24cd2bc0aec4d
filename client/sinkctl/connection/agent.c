/* SPDX-License-Identifier: MIT */
#include "agent.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <systemd/sd-login.h>

#include "cleanup.h"
#include "pidfd.h"

#define REGISTRATION_TIMEOUT_MSEC 5000

/* Like polkit, this counts a process under a user's service manager as part of that user's main session. */
static bool has_login_session(void)
{
	_cleanup_free_ char *session = NULL;
	uid_t owner;

	return sd_pid_get_session(0, &session) >= 0 ||
	       (sd_pid_get_owner_uid(0, &owner) >= 0 && sd_uid_get_display(owner, &session) >= 0);
}

struct sinkd_launch *agent_start(void)
{
	/* --fallback lets a desktop's own agent go first, but outside a login session polkit ignores such
	 * agents. */
	char *fallback = has_login_session() ? "--fallback" : NULL;
	/*
	 * pkttyagent prompts on /dev/tty, so its fd 0 can be the pipe that it closes once it has registered.
	 */
	char *const argv[] = {"pkttyagent", "--notify-fd", "0", fallback, NULL};
	struct sinkd_launch *agent = sinkd_launch_new(argv);
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0) {
		sinkd_launch_free(agent);
		return NULL;
	}
	_cleanup_close_ int registered = ends[0];

	sinkd_launch_set_stdio(agent, STDIN_FILENO, ends[1]);
	sinkd_launch_set_stdio(agent, STDOUT_FILENO, STDERR_FILENO);
	closep(&ends[1]);
	if (sinkd_launch_spawn(agent, NULL) < 0 || sinkd_launch_run(agent, NULL) < 0) {
		sinkd_launch_free(agent);
		return NULL;
	}
	(void)poll(&(struct pollfd){.fd = registered, .events = POLLIN}, 1, REGISTRATION_TIMEOUT_MSEC);
	return agent;
}

void agent_stop(struct sinkd_launch *agent)
{
	int status;

	if (agent && pidfd_signal(sinkd_launch_get_pidfd(agent), SIGTERM) >= 0)
		(void)sinkd_launch_wait(agent, &status, NULL);
	sinkd_launch_free(agent);
}
