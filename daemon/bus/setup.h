/* SPDX-License-Identifier: MIT */
/* What the bus objects stand on. */
#pragma once

#include "broker.h"

#define BUS_NAME "io.sinkd1"

/* All borrowed. */
struct server_setup {
	sd_bus *bus;
	struct callers *callers;
	struct polkit *polkit;
	const struct policy *policy;
	struct broker *broker;
	struct topology *topology;
	struct event_base *loop;
};
