/* SPDX-License-Identifier: MIT */
/* A point in time, as --since takes it. */
#pragma once

#include "failure.h"

/* Both times are microseconds since the epoch. Anything earlier than the epoch becomes 0. */
int moment_parse(const char *text, uint64_t now_usec, uint64_t *ret_usec, struct failure *failure);
