/* SPDX-License-Identifier: MIT */
#include "call.h"

struct status {
	struct sinkd_status public;
	struct arena arena;
	struct object_list objects;
};

void sinkd_status_free(struct sinkd_status *public)
{
	struct status *status = (struct status *)public;

	if (!status)
		return;
	object_list_done(&status->objects);
	arena_done(&status->arena);
	free(status);
}

static int on_objects(struct sinkd_call *call, sd_bus_message *reply)
{
	struct status *status = (struct status *)call->status;

	int r = object_list_read(&status->objects, reply);
	if (r < 0)
		return r;

	size_t count = status->objects.count;
	const struct sinkd_sink_info **sinks =
		arena_alloc(&status->arena, count, sizeof(struct sinkd_sink_info *));
	const struct sinkd_lease_info **leases =
		arena_alloc(&status->arena, count, sizeof(struct sinkd_lease_info *));
	if (!sinks || !leases)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++) {
		const struct object *object = status->objects.items[i];

		if (object->kind == OBJECT_SINK)
			sinks[status->public.n_sinks++] = &object->sink;
		else
			leases[status->public.n_leases++] = &object->lease;
	}
	status->public.sinks = sinks;
	status->public.leases = leases;
	return call_complete(call);
}

static int read_manager_property(const struct bus_entry *entry, void *userdata)
{
	struct status *status = userdata;

	if (bus_entry_is(entry, "Version", "s"))
		return bus_read_string(entry->message, &status->arena, &status->public.version);
	if (bus_entry_is(entry, "Features", "as"))
		return bus_read_strings(entry->message, &status->arena, &status->public.features,
					&status->public.n_features);
	return 0;
}

static int on_manager(struct sinkd_call *call, sd_bus_message *reply)
{
	struct status *status = calloc(1, sizeof(*status));
	if (!status)
		return -ENOMEM;

	status->public.version = "";
	call->status = &status->public;
	int r = bus_read_dictionary(reply, read_manager_property, status);
	return r < 0 ? r : call_get_objects(call, on_objects);
}

struct sinkd_call *sinkd_get_status_async(struct sinkd_client *client)
{
	struct sinkd_call *call = call_new(client, YIELD_STATUS);
	if (!call)
		return NULL;
	return call_started(call, call_get_properties(call, BUS_NAME, BUS_ROOT, BUS_MANAGER, on_manager));
}

int sinkd_get_status(struct sinkd_client *client, struct sinkd_status **ret, struct sinkd_error *error)
{
	return sinkd_call_finish_status(sinkd_get_status_async(client), ret, error);
}
