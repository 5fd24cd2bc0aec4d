/* SPDX-License-Identifier: MIT */
#include "agent.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "cleanup.h"
#include "pidfd.h"

#define REGISTRATION_TIMEOUT_MSEC 5000

struct sinkd_launch *agent_start(void)
{
	/* It talks through /dev/tty, so its standard input is free to say when it has registered. */
	static char *const argv[] = {"pkttyagent", "--fallback", "--notify-fd", "0", NULL};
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
