/* SPDX-License-Identifier: MIT */
/* From the bus's words to the public enumerations. A word that is too new gives the UNKNOWN value. */
#pragma once

#include <sinkd/sinkd.h>

enum sinkd_state state_from_name(const char *name);
enum sinkd_priority priority_from_name(const char *name);
enum sinkd_scope scope_from_name(const char *name);
enum sinkd_drain drain_from_name(const char *name);

/* A word that is too new gives SINKD_GAPS, so that nothing is called complete by mistake. */
enum sinkd_completeness completeness_from_name(const char *name);
