/* SPDX-License-Identifier: MIT */
#include "flood.h"

#define CALLS_BETWEEN_PINGS 32U
#define BACKLOG_MAX 128U /* as many as dbus-daemon lets a connection await replies to */

struct tally {
	char sender[28]; /* a unique name, such as ":1.42" */
	unsigned calls;
};

static unsigned count_call(struct flood_gate *gate, const char *sender)
{
	struct tally *tallies = (struct tally *)gate->tallies.data, first = {.calls = 1};

	(void)snprintf(first.sender, sizeof(first.sender), "%s", sender);
	for (size_t i = 0; i < gate->tallies.size / sizeof(*tallies); i++)
		if (streq(tallies[i].sender, first.sender))
			return ++tallies[i].calls;
	buffer_append(&gate->tallies, &first, sizeof(first));
	return first.calls;
}

static int on_ping_answered(_unused_ sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct flood_gate *gate = userdata;

	gate->ping = sd_bus_slot_unref(gate->ping);
	gate->unwatched = 0;
	buffer_done(&gate->tallies);
	return 0;
}

static int on_message(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	const char *sender = sd_bus_message_get_sender(message);
	struct flood_gate *gate = userdata;

	if (!sender || sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
		return 0;
	if (!gate->ping) {
		if (++gate->unwatched >= CALLS_BETWEEN_PINGS)
			(void)sd_bus_call_method_async(sd_bus_message_get_bus(message), &gate->ping,
						       "org.freedesktop.DBus", "/org/freedesktop/DBus",
						       "org.freedesktop.DBus", "GetId", on_ping_answered,
						       gate, "");
		return 0;
	}
	if (count_call(gate, sender) <= BACKLOG_MAX)
		return 0;
	(void)sd_bus_reply_method_errorf(message, SD_BUS_ERROR_LIMITS_EXCEEDED,
					 "more than %u of your calls are queued; wait for their replies",
					 BACKLOG_MAX);
	return 1;
}

int flood_gate_init(struct flood_gate *gate, sd_bus *bus)
{
	*gate = (struct flood_gate){0};
	return sd_bus_add_filter(bus, &gate->filter, on_message, gate);
}

void flood_gate_done(struct flood_gate *gate)
{
	gate->filter = sd_bus_slot_unref(gate->filter);
	gate->ping = sd_bus_slot_unref(gate->ping);
	buffer_done(&gate->tallies);
}
