/* SPDX-License-Identifier: MIT */
#include "object.h"

#include "enums.h"
#include "names.h"

static const char *const interfaces[] = {[OBJECT_SINK] = BUS_SINK, [OBJECT_LEASE] = BUS_LEASE};

static struct object *object_new(enum object_kind kind, const char *path)
{
	struct object *object = calloc(1, sizeof(*object));
	if (!object)
		return NULL;

	object->refs = 1;
	object->kind = kind;
	if (kind == OBJECT_SINK)
		object->sink = (struct sinkd_sink_info){.name = "", .kind = "", .cpus = "", .state = ""};
	else
		object->lease = (struct sinkd_lease_info){.name = ""};

	object->path = arena_strdup(&object->arena, path);
	if (!object->path) {
		object_unref(object);
		return NULL;
	}
	return object;
}

struct object *object_ref(struct object *object)
{
	if (object)
		object->refs++;
	return object;
}

void object_unref(struct object *object)
{
	if (!object || --object->refs > 0)
		return;
	arena_done(&object->arena);
	free(object);
}

static bool copy_paths(struct arena *arena, struct sinkd_sink_info *sink)
{
	const struct sinkd_path **paths = arena_alloc(arena, sink->n_paths, sizeof(struct sinkd_path *));

	for (size_t i = 0; paths && i < sink->n_paths; i++) {
		struct sinkd_path *path = arena_copy(arena, sink->paths[i], 1, sizeof(*path));
		if (!path)
			return false;

		path->devices =
			(const char *const *)arena_copy_strings(arena, path->devices, path->n_devices);
		if (!path->devices)
			return false;
		paths[i] = path;
	}
	sink->paths = paths;
	return paths;
}

static bool copy_sink_parts(struct arena *arena, struct sinkd_sink_info *sink)
{
	sink->name = arena_strdup(arena, sink->name);
	sink->kind = arena_strdup(arena, sink->kind);
	sink->cpus = arena_strdup(arena, sink->cpus);
	sink->state = arena_strdup(arena, sink->state);
	sink->holders = arena_copy(arena, sink->holders, sink->n_holders, sizeof(uint64_t));
	sink->waiters = arena_copy(arena, sink->waiters, sink->n_waiters, sizeof(uint64_t));
	return sink->name && sink->kind && sink->cpus && sink->state && sink->holders && sink->waiters &&
	       copy_paths(arena, sink);
}

static bool copy_lease_parts(struct arena *arena, struct sinkd_lease_info *lease)
{
	lease->name = arena_strdup(arena, lease->name);
	lease->sinks = (const char *const *)arena_copy_strings(arena, lease->sinks, lease->n_sinks);
	return lease->name && lease->sinks;
}

struct object *object_copy(const struct object *object)
{
	_cleanup_object_ struct object *copy = object_new(object->kind, object->path);
	if (!copy)
		return NULL;

	if (object->kind == OBJECT_SINK) {
		copy->sink = object->sink;
		return copy_sink_parts(&copy->arena, &copy->sink) ? TAKE_PTR(copy) : NULL;
	}
	copy->lease = object->lease;
	return copy_lease_parts(&copy->arena, &copy->lease) ? TAKE_PTR(copy) : NULL;
}

static int read_lease_ids(sd_bus_message *message, struct arena *arena, const uint64_t **ret,
			  size_t *ret_count)
{
	_cleanup_buffer_ struct buffer ids = {0};
	const char *path;
	uint64_t id;

	int r = sd_bus_message_enter_container(message, 'a', "o");
	while (r >= 0 && (r = sd_bus_message_read(message, "o", &path)) > 0)
		if (bus_lease_id(path, &id) >= 0)
			buffer_append(&ids, &id, sizeof(id));
	if (r < 0 || ids.error < 0)
		return r < 0 ? r : ids.error;

	*ret_count = ids.size / sizeof(id);
	*ret = arena_copy(arena, ids.data, *ret_count, sizeof(id));
	return *ret ? sd_bus_message_exit_container(message) : -ENOMEM;
}

static int read_path(sd_bus_message *message, struct arena *arena, struct buffer *paths)
{
	struct sinkd_path *path = arena_alloc(arena, 1, sizeof(*path));
	if (!path)
		return -ENOMEM;

	buffer_append(paths, &path, sizeof(struct sinkd_path *));
	int r = sd_bus_message_read(message, "u", &path->cpu);
	if (r >= 0)
		r = bus_read_strings(message, arena, &path->devices, &path->n_devices);
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_paths(sd_bus_message *message, struct arena *arena, struct sinkd_sink_info *sink)
{
	_cleanup_buffer_ struct buffer paths = {0};

	int r = sd_bus_message_enter_container(message, 'a', "(uas)");
	while (r >= 0 && (r = sd_bus_message_enter_container(message, 'r', "uas")) > 0)
		r = read_path(message, arena, &paths);
	if (r < 0 || paths.error < 0)
		return r < 0 ? r : paths.error;

	sink->n_paths = paths.size / sizeof(struct sinkd_path *);
	sink->paths = arena_copy(arena, paths.data, sink->n_paths, sizeof(struct sinkd_path *));
	return sink->paths ? sd_bus_message_exit_container(message) : -ENOMEM;
}

static int read_sink_property(const struct bus_entry *entry, void *userdata)
{
	struct object *object = userdata;
	struct sinkd_sink_info *sink = &object->sink;
	struct arena *arena = &object->arena;

	if (bus_entry_is(entry, "Name", "s"))
		return bus_read_string(entry->message, arena, &sink->name);
	if (bus_entry_is(entry, "Kind", "s"))
		return bus_read_string(entry->message, arena, &sink->kind);
	if (bus_entry_is(entry, "Cpus", "s"))
		return bus_read_string(entry->message, arena, &sink->cpus);
	if (bus_entry_is(entry, "State", "s"))
		return bus_read_string(entry->message, arena, &sink->state);
	if (bus_entry_is(entry, "Paths", "a(uas)"))
		return read_paths(entry->message, arena, sink);
	if (bus_entry_is(entry, "Holders", "ao"))
		return read_lease_ids(entry->message, arena, &sink->holders, &sink->n_holders);
	if (bus_entry_is(entry, "Waiters", "ao"))
		return read_lease_ids(entry->message, arena, &sink->waiters, &sink->n_waiters);
	return 0;
}

static int read_lease_word(const struct bus_entry *entry, struct sinkd_lease_info *lease)
{
	const char *word;

	int r = sd_bus_message_read(entry->message, "s", &word);
	if (r < 0)
		return r;

	if (streq(entry->key, "Priority"))
		lease->priority = priority_from_name(word);
	else if (streq(entry->key, "State"))
		lease->state = state_from_name(word);
	else if (streq(entry->key, "Reason"))
		lease->reason = reason_from_name(word);
	return 0;
}

static int read_lease_property(const struct bus_entry *entry, void *userdata)
{
	struct object *object = userdata;
	struct sinkd_lease_info *lease = &object->lease;

	if (bus_entry_is(entry, "Id", "t"))
		return sd_bus_message_read(entry->message, "t", &lease->id);
	if (bus_entry_is(entry, "Name", "s"))
		return bus_read_string(entry->message, &object->arena, &lease->name);
	if (bus_entry_is(entry, "Uid", "u"))
		return sd_bus_message_read(entry->message, "u", &lease->uid);
	if (bus_entry_is(entry, "Detached", "b"))
		return bus_read_bool(entry->message, &lease->detached);
	if (bus_entry_is(entry, "Started", "b"))
		return bus_read_bool(entry->message, &lease->started);
	if (bus_entry_is(entry, "Sinks", "as"))
		return bus_read_strings(entry->message, &object->arena, &lease->sinks, &lease->n_sinks);
	if (bus_entry_is(entry, "Position", "u"))
		return sd_bus_message_read(entry->message, "u", &lease->position);
	if (bus_entry_is(entry, "Since", "t"))
		return sd_bus_message_read(entry->message, "t", &lease->since_usec);
	if (bus_entry_is(entry, "Deadline", "t"))
		return sd_bus_message_read(entry->message, "t", &lease->deadline_usec);
	return streq(entry->signature, "s") ? read_lease_word(entry, lease) : 0;
}

/* Takes the object, which may be NULL for lack of memory. */
static int read_into(sd_bus_message *message, struct object *object, struct object **ret)
{
	if (!object)
		return -ENOMEM;

	int r = bus_read_dictionary(
		message, object->kind == OBJECT_SINK ? read_sink_property : read_lease_property, object);
	if (r < 0) {
		object_unref(object);
		return r;
	}
	*ret = object;
	return 0;
}

int object_read(sd_bus_message *message, enum object_kind kind, const char *path, struct object **ret)
{
	return read_into(message, object_new(kind, path), ret);
}

static int read_interface(sd_bus_message *message, const char *path, struct object **object)
{
	const char *interface;

	int r = sd_bus_message_read(message, "s", &interface);
	if (r < 0)
		return r;

	int kind = name_lookup(interfaces, ELEMENTSOF(interfaces), interface);
	if (kind < 0 || *object)
		r = sd_bus_message_skip(message, "a{sv}");
	else
		r = object_read(message, (enum object_kind)kind, path, object);
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

int object_read_interfaces(sd_bus_message *message, struct object **ret)
{
	_cleanup_object_ struct object *object = NULL;
	const char *path;

	int r = sd_bus_message_read(message, "o", &path);
	if (r >= 0)
		r = sd_bus_message_enter_container(message, 'a', "{sa{sv}}");
	while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sa{sv}")) > 0)
		r = read_interface(message, path, &object);
	if (r >= 0)
		r = sd_bus_message_exit_container(message);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(object);
	return 0;
}

int object_read_change(sd_bus_message *message, const struct object *old, struct object **ret)
{
	const char *interface;

	int r = sd_bus_message_read(message, "s", &interface);
	if (r < 0)
		return r;
	if (streq(interface, interfaces[old->kind]))
		return read_into(message, object_copy(old), ret);

	*ret = NULL;
	return 0;
}

static bool comes_before(const struct object *a, const struct object *b)
{
	if (a->kind != b->kind)
		return a->kind == OBJECT_SINK;
	return a->kind == OBJECT_SINK ? strverscmp(a->sink.name, b->sink.name) < 0
				      : a->lease.id < b->lease.id;
}

int object_list_add(struct object_list *list, struct object *object)
{
	struct object **items = reallocarray(list->items, list->count + 1, sizeof(struct object *));
	if (!items)
		return -ENOMEM;

	size_t place = list->count++;
	for (; place > 0 && comes_before(object, items[place - 1]); place--)
		items[place] = items[place - 1];
	items[place] = object_ref(object);
	list->items = items;
	return 0;
}

struct object **object_list_find(const struct object_list *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		if (streq(list->items[i]->path, path))
			return &list->items[i];
	return NULL;
}

void object_list_remove(struct object_list *list, struct object **item)
{
	object_unref(*item);
	list->count--;
	memmove(item, item + 1, (size_t)(list->items + list->count - item) * sizeof(struct object *));
}

int object_list_read(struct object_list *list, sd_bus_message *message)
{
	int r = sd_bus_message_enter_container(message, 'a', "{oa{sa{sv}}}");

	while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "oa{sa{sv}}")) > 0) {
		_cleanup_object_ struct object *object = NULL;

		r = object_read_interfaces(message, &object);
		if (object)
			r = object_list_add(list, object);
		if (r >= 0)
			r = sd_bus_message_exit_container(message);
	}
	return r;
}

void object_list_done(struct object_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		object_unref(list->items[i]);
	free(list->items);
	*list = (struct object_list){0};
}
