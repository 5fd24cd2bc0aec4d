/* SPDX-License-Identifier: MIT */
/* Finds the functions that --trigger names, since the daemon opens no file of ours. */
#pragma once

#include "connection.h"

/* The resident is as target_set gives it. */
int triggers_add(struct sinkd_request *request, const struct options *options, pid_t resident,
		 struct sinkd_error *error);
