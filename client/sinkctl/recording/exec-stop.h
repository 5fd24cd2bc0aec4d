/* SPDX-License-Identifier: MIT */
/*
 * Keeps a command from its first instruction until sinkd has set its triggers' breakpoints. sinkd learns
 * their addresses only from the exec, and a short program would be past the function by then.
 */
#pragma once

#include <sinkd/sinkd.h>

/* As sinkd_launch_run. Where ptrace is forbidden, the command runs without the stop. */
int launch_run_with_exec_stop(struct sinkd_launch *launch, struct sinkd_lease *lease,
			      struct sinkd_error *error);
