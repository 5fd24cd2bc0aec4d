/* SPDX-License-Identifier: MIT */
/*
 * Keeps one connection's backlog from delaying everyone else's calls.
 *
 * The bus queues all calls to us in one line, of any length. Now and then we ping the bus, whose answer
 * joins the end of that line. What arrives before the answer was already waiting, so a connection that
 * has very many calls there is not waiting for our replies, and the excess is refused at little cost.
 */
#pragma once

#include <systemd/sd-bus.h>

#include "buffer.h"

struct flood_gate {
	sd_bus_slot *filter;
	sd_bus_slot *ping;
	unsigned unwatched;    /* calls since the last answer */
	struct buffer tallies; /* of the calls ahead of the next one, by sender */
};

int flood_gate_init(struct flood_gate *gate, sd_bus *bus);
void flood_gate_done(struct flood_gate *gate);
