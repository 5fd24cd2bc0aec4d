/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <inttypes.h>

#include "buffer.h"
#include "units.h"

static struct buffer kept;

sd_bus_message *keep_message(sd_bus_message *message)
{
	buffer_append(&kept, &message, sizeof(sd_bus_message *));
	return message;
}

void messages_end(void)
{
	for (size_t i = 0; i < kept.size / sizeof(sd_bus_message *); i++)
		sd_bus_message_unref(((sd_bus_message **)kept.data)[i]);
	buffer_done(&kept);
}

uint64_t number(const char *text)
{
	uint64_t value;

	if (parse_u64(text, &value) < 0)
		fail_msg("not a number: %s", text);
	return value;
}

/* A list of kinds. Any but a crash is given a function. */
static int append_triggers(sd_bus_message *message, const char *kinds)
{
	assert_ok(sd_bus_message_open_container(message, 'e', "sv"));
	assert_ok(sd_bus_message_append(message, "s", "triggers"));
	assert_ok(sd_bus_message_open_container(message, 'v', "aa{sv}"));
	assert_ok(sd_bus_message_open_container(message, 'a', "a{sv}"));
	for (char *rest = keep(strdup(kinds)), *kind; (kind = strsep(&rest, ","));)
		assert_ok(sd_bus_message_append(message, "a{sv}", 2, "kind", "s", kind, "inode", "t",
						(uint64_t)!streq(kind, "crash")));
	assert_ok(sd_bus_message_close_container(message));
	assert_ok(sd_bus_message_close_container(message));
	return sd_bus_message_close_container(message);
}

static int append_option(sd_bus_message *message, const char *key, const char *value)
{
	uint64_t quantity;

	if (!value || streq(value, "false"))
		return sd_bus_message_append(message, "{sv}", key, "b", !value);
	if (streq(key, "pid") || streq(key, "pidfd"))
		return sd_bus_message_append(message, "{sv}", key, streq(key, "pid") ? "u" : "h",
					     (int)number(value));
	if (streq(key, "cgroup"))
		return sd_bus_message_append(message, "{sv}", key, "h", (int)number(value));
	if (streq(key, "pids"))
		return sd_bus_message_append(message, "{sv}", key, "au", 1, (int)number(value));
	if (streq(key, "triggers"))
		return append_triggers(message, value);
	if (streq(key, "kept"))
		return sd_bus_message_append(message, "{sv}", key, "t", number(value));
	if (streq(key, "sinks"))
		return sd_bus_message_append(message, "{sv}", key, "as", 1, value);
	if (strstr(key, "-usec"))
		assert_ok(parse_duration(value, &quantity));
	else if (strstr(key, "-size") || strstr(key, "-bytes"))
		assert_ok(parse_size(value, &quantity));
	else
		return sd_bus_message_append(message, "{sv}", key, "s", value);
	return sd_bus_message_append(message, "{sv}", key, "t", quantity);
}

static const char *interface_at(const char *path)
{
	return streq(path, MANAGER)     ? SERVICE ".Manager"
	       : strstr(path, "/sink/") ? SERVICE ".Sink"
					: SERVICE ".Lease";
}

sd_bus_message *new_call(struct client *client, const char *path, const char *method, const char *options)
{
	sd_bus_message *message;

	assert_ok(sd_bus_message_new_method_call(client->bus, &message, SERVICE, path, interface_at(path),
						 method));
	keep_message(message);
	if (!options)
		return message;

	assert_ok(sd_bus_message_open_container(message, 'a', "{sv}"));
	if (streq(path, MANAGER) && !strstr(options, "pid") && !strstr(options, "scope=cpus") &&
	    !strstr(options, "cgroup=") && !strstr(options, "unit="))
		assert_ok(sd_bus_message_append(message, "{sv}", "pidfd", "h", client->pidfd));
	if (streq(path, MANAGER) && !strstr(options, "cpus="))
		assert_ok(append_option(message, "cpus", "0-3"));
	for (char *rest = keep(strdup(options)), *word; (word = strsep(&rest, " "));) {
		const char *key = strsep(&word, "=");

		if (*key)
			assert_ok(append_option(message, key, word));
	}
	assert_ok(sd_bus_message_close_container(message));
	return message;
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error _unused_)
{
	struct pending *pending = userdata;

	pending->reply = keep_message(sd_bus_message_ref(reply));
	return 1;
}

struct pending *begin(sd_bus_message *call)
{
	struct pending *pending = keep(calloc(1, sizeof(*pending)));

	pending->bus = sd_bus_message_get_bus(call);
	assert_ok(sd_bus_call_async(pending->bus, NULL, call, on_reply, pending, PATIENCE_USEC));
	assert_ok(sd_bus_flush(pending->bus));
	return pending;
}

sd_bus_message *finish(struct pending *pending)
{
	while (!pending->reply) {
		int r = sd_bus_process(pending->bus, NULL);

		assert_ok(r == 0 ? sd_bus_wait(pending->bus, USEC_INFINITY) : r);
	}
	return pending->reply;
}

static void print_basic(FILE *out, sd_bus_message *message, char type)
{
	union {
		const char *text;
		uint64_t wide;
		uint32_t narrow;
	} value = {0};

	assert_ok(sd_bus_message_read_basic(message, type, &value));
	if (strchr("sog", type))
		(void)fputs(value.text, out);
	else if (type == 'b')
		(void)fputs(value.narrow ? "true" : "false", out);
	else
		(void)fprintf(out, "%" PRIu64, type == 't' ? value.wide : value.narrow);
}

static void print_values(FILE *out, sd_bus_message *message)
{
	const char *contents;
	char type;

	for (const char *gap = ""; sd_bus_message_peek_type(message, &type, &contents) > 0; gap = " ") {
		(void)fprintf(out, "%s%s", gap, !contents || type == 'v' ? "" : type == 'a' ? "[" : "{");
		if (!contents) {
			print_basic(out, message, type);
			continue;
		}
		assert_ok(sd_bus_message_enter_container(message, type, contents));
		print_values(out, message);
		assert_ok(sd_bus_message_exit_container(message));
		(void)fputs(type == 'v' ? "" : type == 'a' ? "]" : "}", out);
	}
}

const char *describe(sd_bus_message *message)
{
	const sd_bus_error *error = sd_bus_message_get_error(message);
	char *text = NULL;
	size_t size;

	if (error)
		return format("%s: %s", strrchr(error->name, '.') + 1, error->message);

	FILE *out = open_memstream(&text, &size);
	assert_ok(sd_bus_message_rewind(message, true));
	print_values(out, message);
	assert_ok(sd_bus_message_rewind(message, true));
	assert_ok(fclose(out));
	return keep(text);
}

const char *property(const char *path, const char *name)
{
	sd_bus_message *message;

	assert_ok(sd_bus_message_new_method_call(world.observer->bus, &message, SERVICE, path,
						 "org.freedesktop.DBus.Properties", "Get"));
	assert_ok(sd_bus_message_append(keep_message(message), "ss", interface_at(path), name));
	return describe(finish(begin(message)));
}
