/* SPDX-License-Identifier: MIT */
/* polkit's text agent, for a terminal that has no other. */
#pragma once

#include <sinkd/sinkd.h>

/* Returns once the agent has registered or failed. NULL if it cannot be run, which is no error. */
struct sinkd_launch *agent_start(void);

/* Accepts NULL. */
void agent_stop(struct sinkd_launch *agent);
