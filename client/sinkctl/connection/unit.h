/* SPDX-License-Identifier: MIT */
#pragma once

#include <sinkd/sinkd.h>

/* Asks systemd for a service's main process, and returns a pidfd. ".service" may be left out. */
int unit_open_main_process(const char *name, struct sinkd_error *error);
