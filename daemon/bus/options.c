/* SPDX-License-Identifier: MIT */
#include "options.h"

#include "text.h"
#include "units.h"

/* One key of a dictionary, and where its value goes in the dictionary's structure. */
struct key {
	const char *name;
	const char *signature;
	size_t offset;
	/* NULL for a basic type that is stored as it comes. */
	int (*read)(sd_bus_message *message, void *field, struct failure *failure);
};

struct dictionary {
	const char *what;
	const struct key *keys;
	size_t n_keys; /* at most 64 */
};

static int malformed(int r, struct failure *failure)
{
	return r < 0 ? fail(failure, -EINVAL, "the options are malformed: %s", strerror(-r)) : r;
}

static int fail_unknown_key(const struct dictionary *dictionary, const char *name, struct failure *failure)
{
	char valid[512] = "";

	for (size_t i = 0; i < dictionary->n_keys; i++)
		text_append_item(valid, sizeof(valid), dictionary->keys[i].name);
	return fail(failure, -EINVAL, "unknown %s '%.64s'; valid: %s", dictionary->what, name,
		    *valid ? valid : "none");
}

static int read_entry(sd_bus_message *message, const struct dictionary *dictionary, void *structure,
		      uint64_t *seen, struct failure *failure)
{
	const char *name, *signature;
	size_t i = 0;

	int r = sd_bus_message_read(message, "s", &name);
	if (r >= 0)
		r = sd_bus_message_peek_type(message, NULL, &signature);
	if (r <= 0)
		return malformed(r ?: -EBADMSG, failure);

	while (i < dictionary->n_keys && !streq(dictionary->keys[i].name, name))
		i++;
	if (i == dictionary->n_keys)
		return fail_unknown_key(dictionary, name, failure);
	const struct key *key = &dictionary->keys[i];
	if (*seen & UINT64_C(1) << i)
		return fail(failure, -EINVAL, "the %s '%s' is given twice", dictionary->what, name);
	*seen |= UINT64_C(1) << i;
	if (!streq(signature, key->signature))
		return fail(failure, -EINVAL, "the %s '%s' has type %s, not %s", dictionary->what, name,
			    key->signature, signature);

	void *field = (char *)structure + key->offset;
	r = malformed(sd_bus_message_enter_container(message, 'v', signature), failure);
	if (r >= 0)
		r = key->read
			    ? key->read(message, field, failure)
			    : malformed(sd_bus_message_read_basic(message, *key->signature, field), failure);
	return r < 0 ? r : malformed(sd_bus_message_exit_container(message), failure);
}

static int read_dictionary(sd_bus_message *message, const struct dictionary *dictionary, void *structure,
			   struct failure *failure)
{
	uint64_t seen = 0;

	int r = sd_bus_message_enter_container(message, 'a', "{sv}");
	while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
		r = read_entry(message, dictionary, structure, &seen, failure);
		if (r < 0)
			return r;
		r = sd_bus_message_exit_container(message);
	}
	return MIN(malformed(r < 0 ? r : sd_bus_message_exit_container(message), failure), 0);
}

/* An array of at most `max` items. read_item stores the one at that index. */
static int read_array(sd_bus_message *message, struct request *request, const char *what, size_t *count,
		      size_t max,
		      int (*read_item)(sd_bus_message *, struct request *, size_t, struct failure *),
		      struct failure *failure)
{
	int r = sd_bus_message_enter_container(message, 'a', NULL);

	while (r >= 0 && (r = sd_bus_message_at_end(message, false)) == 0) {
		if (*count == max)
			return fail(failure, -EINVAL, "a request takes at most %zu %s", max, what);
		r = read_item(message, request, (*count)++, failure);
		if (r < 0)
			return r;
	}
	return malformed(r < 0 ? r : sd_bus_message_exit_container(message), failure);
}

static int read_choice(sd_bus_message *message, void *field, struct failure *failure)
{
	int value = 0;

	int r = sd_bus_message_read(message, "b", &value);
	*(enum choice *)field = value ? CHOICE_YES : CHOICE_NO;
	return malformed(r, failure);
}

static int read_flag(sd_bus_message *message, void *field, struct failure *failure)
{
	int value = 0;

	int r = sd_bus_message_read(message, "b", &value);
	*(bool *)field = value;
	return malformed(r, failure);
}

static int read_priority(sd_bus_message *message, void *field, struct failure *failure)
{
	const char *name;

	int r = malformed(sd_bus_message_read(message, "s", &name), failure);
	if (r >= 0 && priority_from_name(name, field) < 0)
		return fail(failure, -EINVAL, "unknown priority '%.64s'; valid: background, normal, high",
			    name);
	return r;
}

static int read_name(sd_bus_message *message, void *field, struct failure *failure)
{
	const char *name;

	int r = malformed(sd_bus_message_read(message, "s", &name), failure);
	if (r < 0)
		return r;

	size_t length = strnlen(name, LEASE_NAME_MAX + 1);
	if (length > LEASE_NAME_MAX)
		return fail(failure, -EINVAL, "a lease's name is at most %d bytes long", LEASE_NAME_MAX);
	if (!text_is_printable(name))
		return fail(failure, -EINVAL, "the name '%s' has control characters; use printable text",
			    name);
	if (strspn(name, "0123456789") == length)
		return fail(failure, -EINVAL, "the name '%s' could be taken for an id; put a letter in it",
			    name);
	memcpy(field, name, length + 1);
	return 0;
}

static int read_sink(sd_bus_message *message, struct request *request, size_t i, struct failure *failure)
{
	return malformed(sd_bus_message_read(message, "s", &request->sinks[i]), failure);
}

static int read_term(sd_bus_message *message, struct request *request, size_t i, struct failure *failure)
{
	return malformed(
		sd_bus_message_read(message, "{st}", &request->terms[i].name, &request->terms[i].value),
		failure);
}

static int read_filter(sd_bus_message *message, struct request *request, size_t i, struct failure *failure)
{
	static const struct key keys[] = {
		{"kind", "s", offsetof(struct request_filter, kind), NULL},
		{"offset", "t", offsetof(struct request_filter, offset), NULL},
		{"size", "t", offsetof(struct request_filter, size), NULL},
		{"file", "h", offsetof(struct request_filter, fd), NULL},
	};
	static const struct dictionary dictionary = {"filter key", keys, ELEMENTSOF(keys)};

	request->filters[i].fd = -1;
	return read_dictionary(message, &dictionary, &request->filters[i], failure);
}

static int read_sample(sd_bus_message *message, struct request *request, size_t i, struct failure *failure)
{
	static const struct key keys[] = {
		{"name", "s", offsetof(struct request_sample, name), NULL},
		{"period", "t", offsetof(struct request_sample, period), NULL},
		{"frequency", "t", offsetof(struct request_sample, frequency), NULL},
		{"user", "b", offsetof(struct request_sample, user), read_choice},
		{"kernel", "b", offsetof(struct request_sample, kernel), read_choice},
	};
	static const struct dictionary dictionary = {"sample key", keys, ELEMENTSOF(keys)};

	return read_dictionary(message, &dictionary, &request->samples[i], failure);
}

static int read_bytes(sd_bus_message *message, void *field, struct failure *failure)
{
	struct request_bytes *bytes = field;

	return malformed(sd_bus_message_read_array(message, 'y', &bytes->data, &bytes->size), failure);
}

static int read_trigger(sd_bus_message *message, struct request *request, size_t i, struct failure *failure)
{
	static const struct key keys[] = {
		{"kind", "s", offsetof(struct request_trigger, kind), NULL},
		{"name", "s", offsetof(struct request_trigger, name), NULL},
		{"inode", "t", offsetof(struct request_trigger, inode), NULL},
		{"build-id", "ay", offsetof(struct request_trigger, build_id), read_bytes},
		{"offset", "t", offsetof(struct request_trigger, offset), NULL},
		{"limit-usec", "t", offsetof(struct request_trigger, limit_usec), NULL},
	};
	static const struct dictionary dictionary = {"trigger key", keys, ELEMENTSOF(keys)};

	return read_dictionary(message, &dictionary, &request->triggers[i], failure);
}

#define DEFINE_ARRAY_READER(items, max, read_item)                                                         \
	static int read_##items(sd_bus_message *message, void *field, struct failure *failure)             \
	{                                                                                                  \
		struct request *request = field;                                                           \
		return read_array(message, request, #items, &request->n_##items, max, read_item, failure); \
	}

DEFINE_ARRAY_READER(sinks, SINKS_NAMED_MAX, read_sink)
DEFINE_ARRAY_READER(terms, TERMS_MAX, read_term)
DEFINE_ARRAY_READER(filters, FILTERS_MAX, read_filter)
DEFINE_ARRAY_READER(samples, SAMPLES_MAX, read_sample)
DEFINE_ARRAY_READER(triggers, TRIGGERS_MAX, read_trigger)

static int add_process(struct acquire_options *options, struct named_process process, struct failure *failure)
{
	if (options->n_processes == PROCESSES_MAX)
		return fail(
			failure, -EINVAL,
			"a request names at most %d processes; for more, name their parent, cgroup or unit",
			PROCESSES_MAX);
	options->processes[options->n_processes++] = process;
	return 0;
}

/* An array of pidfds, or of numbers. */
static int read_processes(sd_bus_message *message, void *field, struct failure *failure)
{
	char type = 0;

	int r = sd_bus_message_enter_container(message, 'a', NULL);
	while (r >= 0 && (r = sd_bus_message_peek_type(message, &type, NULL)) > 0) {
		struct named_process process = {.pidfd = -1};

		r = type == 'h' ? sd_bus_message_read(message, "h", &process.pidfd)
				: sd_bus_message_read(message, "u", &process.pid);
		if (r >= 0 && add_process(field, process, failure) < 0)
			return failure->error;
	}
	return malformed(r < 0 ? r : sd_bus_message_exit_container(message), failure);
}

#define AT(member) offsetof(struct acquire_options, member)

static const struct key acquire_keys[] = {
	{"pidfd", "h", AT(process.pidfd), NULL},
	{"pid", "u", AT(process.pid), NULL},
	{"scope", "s", AT(request.scope), NULL},
	{"inherit", "b", AT(request.inherit), read_choice},
	{"cpus", "s", AT(request.cpus), NULL},
	{"on-exec", "b", AT(request.on_exec), read_choice},
	{"start", "b", AT(terms.start), read_flag},
	{"sinks", "as", AT(request), read_sinks},
	{"terms", "a{st}", AT(request), read_terms},
	{"user", "b", AT(request.user), read_choice},
	{"kernel", "b", AT(request.kernel), read_choice},
	{"filters", "aa{sv}", AT(request), read_filters},
	{"samples", "aa{sv}", AT(request), read_samples},
	{"aux-size", "t", AT(request.aux_size), NULL},
	{"drain", "s", AT(request.drain), NULL},
	{"log-size", "t", AT(terms.log_size), NULL},
	{"flight-size", "t", AT(request.flight_size), NULL},
	{"wait-usec", "t", AT(terms.wait_usec), NULL},
	{"duration-usec", "t", AT(terms.duration_usec), NULL},
	{"max-bytes", "t", AT(terms.max_bytes), NULL},
	{"priority", "s", AT(terms.priority), read_priority},
	{"detach", "b", AT(terms.detach), read_flag},
	{"name", "s", AT(terms.name), read_name},
	{"share", "b", AT(terms.share), read_flag},
	{"wait-children", "b", AT(terms.wait_children), read_flag},
	{"pidfds", "ah", 0, read_processes},
	{"pids", "au", 0, read_processes},
	{"children", "b", AT(request.children), read_choice},
	{"cgroup", "h", AT(cgroup_fd), NULL},
	{"unit", "s", AT(unit), NULL},
	{"user-unit", "s", AT(user_unit), NULL},
	{"triggers", "aa{sv}", AT(request), read_triggers},
};

int options_read_acquire(sd_bus_message *message, struct acquire_options *ret, struct failure *failure)
{
	static const struct dictionary dictionary = {"option", acquire_keys, ELEMENTSOF(acquire_keys)};

	*ret = (struct acquire_options){
		.terms.priority = PRIORITY_NORMAL, .process.pidfd = -1, .cgroup_fd = -1};
	int r = read_dictionary(message, &dictionary, ret, failure);
	if (r < 0)
		return r;

	if (ret->process.pidfd >= 0 && ret->process.pid != 0)
		return fail(failure, -EINVAL, "'pidfd' and 'pid' both name the target; give one");
	if ((ret->process.pidfd >= 0 || ret->process.pid != 0) && add_process(ret, ret->process, failure) < 0)
		return failure->error;
	if (ret->terms.share && ret->terms.detach)
		return fail(failure, -EINVAL,
			    "a sharer reads only while it is connected, so drop 'share' or 'detach'");
	if (ret->terms.log_size > LOG_SIZE_MAX)
		return fail(failure, -EINVAL, "a log is at most %s", SIZE_TEXT(LOG_SIZE_MAX));
	return 0;
}

int options_read_stream(sd_bus_message *message, enum reader_start *ret, struct failure *failure)
{
	static const struct key key = {"from", "s", 0, NULL};
	static const struct dictionary dictionary = {"option", &key, 1};
	const char *from = "oldest";

	int r = read_dictionary(message, &dictionary, &from, failure);
	if (r < 0)
		return r;
	if (!streq(from, "oldest") && !streq(from, "now"))
		return fail(failure, -EINVAL, "unknown start '%.64s'; valid: oldest, now", from);
	*ret = streq(from, "now") ? READER_FROM_NOW : READER_FROM_OLDEST;
	return 0;
}

int options_read_snapshot(sd_bus_message *message, uint64_t *ret_kept, struct failure *failure)
{
	static const struct key key = {"kept", "t", 0, NULL};
	static const struct dictionary dictionary = {"option", &key, 1};

	*ret_kept = 0;
	return read_dictionary(message, &dictionary, ret_kept, failure);
}

int options_append_names(sd_bus_message *reply)
{
	int r = sd_bus_message_open_container(reply, 'a', "s");

	for (size_t i = 0; r >= 0 && i < ELEMENTSOF(acquire_keys); i++)
		r = sd_bus_message_append(reply, "s", acquire_keys[i].name);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}
