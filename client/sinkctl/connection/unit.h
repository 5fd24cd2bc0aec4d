/* SPDX-License-Identifier: MIT */
#pragma once

#include <limits.h>

#include <sinkd/sinkd.h>

struct unit {
	char name[NAME_MAX + 16]; /* with its suffix, and never an alias */
	char cgroup[PATH_MAX];    /* empty if not known */
};

/*
 * ".service" may be left out. The service manager knows aliases, and which units exist. Where it cannot be
 * reached, as in a container, the name stands as it is, and sinkd looks for it.
 */
int unit_look_up(const char *name, bool of_user, struct unit *ret, struct sinkd_error *error);
