/* SPDX-License-Identifier: MIT */
/*
 * Reads the configuration on a thread of its own, since a directory service may take long to look up a name.
 */
#pragma once

#include <event2/event.h>

#include "config.h"

struct reloader;

/*
 * Embedded in whatever wants the settings. It is called from the loop, and owns the policy unless that is
 * NULL.
 */
struct reload_listener {
	void (*reloaded)(struct reload_listener *listener, struct policy *policy,
			 const struct failure *failure);
};

/* The source's path must last as long as the process. */
int reloader_new(struct event_base *loop, struct config_source source, struct reload_listener *listener,
		 struct reloader **ret);
/* It does not wait for a thread that is still reading. */
struct reloader *reloader_free(struct reloader *reloader);

/* If a reload is under way, another follows it. */
void reloader_request(struct reloader *reloader);
