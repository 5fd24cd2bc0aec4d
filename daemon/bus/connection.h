/* SPDX-License-Identifier: MIT */
/* sd-bus on libevent. */
#pragma once

#include <event2/event.h>
#include <systemd/sd-bus.h>

struct connection;

int connection_new(struct event_base *loop, struct connection **ret);
struct connection *connection_free(struct connection *connection);

sd_bus *connection_bus(const struct connection *connection);

/* Call before every sleep: any callback may have sent a message. Negative once the bus is lost. */
int connection_prepare(struct connection *connection);
