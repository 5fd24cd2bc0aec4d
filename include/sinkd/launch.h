/* SPDX-License-Identifier: MIT */
/*
 * Runs a program so that its trace begins at its first instruction. Include <sinkd/sinkd.h>.
 *
 * sinkd_launch_trace does it all. The steps, for a caller that must not block or wants no lease, are:
 * spawn, sinkd_request_set_launch, acquire, wait until ready, open the stream, start, run.
 */
#ifndef SINKD_LAUNCH_H
#define SINKD_LAUNCH_H

#include <sinkd/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * argv ends in NULL, and argv[0] is looked up as by execvp. NULL without memory, which is accepted
 * everywhere. As with a request, a setter's failure is reported later, by spawn.
 */
SINKD_PUBLIC struct sinkd_launch *sinkd_launch_new(char *const *argv);
/* A child that is still held is killed and reaped. One that runs is left to run, and to be reaped. */
SINKD_PUBLIC void sinkd_launch_free(struct sinkd_launch *launch);

SINKD_PUBLIC void sinkd_launch_set_environment(struct sinkd_launch *launch, char *const *envp);
SINKD_PUBLIC void sinkd_launch_set_directory(struct sinkd_launch *launch, const char *path);
/* Makes fd the child's standard input, output or error: child_fd is 0, 1 or 2. */
SINKD_PUBLIC void sinkd_launch_set_stdio(struct sinkd_launch *launch, int child_fd, int fd);
/* The child starts with no signal blocked, and ignores what the caller ignores, but for those named here. */
SINKD_PUBLIC void sinkd_launch_reset_signal(struct sinkd_launch *launch, int signal);

/* Forks a child and holds it. It never runs the program unless sinkd_launch_run is called. */
SINKD_PUBLIC int sinkd_launch_spawn(struct sinkd_launch *launch, struct sinkd_error *error);
/* After spawn. The pidfd is the launch's, and becomes readable when the child exits. */
SINKD_PUBLIC pid_t sinkd_launch_get_pid(const struct sinkd_launch *launch);
SINKD_PUBLIC int sinkd_launch_get_pidfd(const struct sinkd_launch *launch);
/* Lets the child go, and returns once it has exec'ed. After SINKD_ERROR_EXEC it exits with 127 or 126. */
SINKD_PUBLIC int sinkd_launch_run(struct sinkd_launch *launch, struct sinkd_error *error);
/* Reaps the child and gives its status as waitpid does. SINKD_ERROR_AGAIN if a signal was handled. */
SINKD_PUBLIC int sinkd_launch_wait(struct sinkd_launch *launch, int *ret_status, struct sinkd_error *error);

/* All the steps. It makes the child the request's target, unless that is CPU-wide, a cgroup or a unit. */
SINKD_PUBLIC int sinkd_launch_trace(struct sinkd_launch *launch, struct sinkd_client *client,
				    struct sinkd_request *request, struct sinkd_lease **ret_lease,
				    struct sinkd_reader **ret_reader, struct sinkd_error *error);

#ifdef __cplusplus
}
#endif

#endif
