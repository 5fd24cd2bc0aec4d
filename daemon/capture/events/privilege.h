/* SPDX-License-Identifier: MIT */
/* Linux keeps capabilities for each thread, so these functions affect only the calling one. */
#pragma once

#include "macro.h"

/* Drops every capability for good, but with `keep_perf` leaves perf_event_open's permitted. */
int privilege_drop(bool keep_perf);

/* Makes the kept capability effective, or only permitted again. */
int privilege_use(bool effective);
