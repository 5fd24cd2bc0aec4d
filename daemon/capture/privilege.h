/* SPDX-License-Identifier: MIT */
/* Capabilities belong to a thread, and so do these. */
#pragma once

#include "macro.h"

/* Drops every capability for good, or with `keep_perf` all but a dormant one for perf_event_open. */
int privilege_drop(bool keep_perf);

/* Makes the kept capability effective, or dormant again. */
int privilege_use(bool effective);
