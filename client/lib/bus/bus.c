/* SPDX-License-Identifier: MIT */
#include "bus.h"

#include "buffer.h"
#include "units.h"

static const struct known_error {
	const char *name;
	enum sinkd_error_kind kind;
	int code;
} known_errors[] = {
	{"io.sinkd1.Error.Busy", SINKD_ERROR_BUSY, -EBUSY},
	{"io.sinkd1.Error.NoHardware", SINKD_ERROR_NO_HARDWARE, -ENODEV},
	{"io.sinkd1.Error.WrongState", SINKD_ERROR_WRONG_STATE, -EALREADY},
	{SD_BUS_ERROR_INVALID_ARGS, SINKD_ERROR_INVALID, -EINVAL},
	{SD_BUS_ERROR_NOT_SUPPORTED, SINKD_ERROR_NOT_SUPPORTED, -EOPNOTSUPP},
	{SD_BUS_ERROR_UNKNOWN_METHOD, SINKD_ERROR_NOT_SUPPORTED, -EOPNOTSUPP},
	{SD_BUS_ERROR_ACCESS_DENIED, SINKD_ERROR_DENIED, -EPERM},
	{SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED, SINKD_ERROR_DENIED, -ENOKEY},
	{SD_BUS_ERROR_LIMITS_EXCEEDED, SINKD_ERROR_LIMIT, -EDQUOT},
	{SD_BUS_ERROR_UNIX_PROCESS_ID_UNKNOWN, SINKD_ERROR_NO_TARGET, -ESRCH},
	{SD_BUS_ERROR_FILE_EXISTS, SINKD_ERROR_NAME_TAKEN, -EEXIST},
	{SD_BUS_ERROR_UNKNOWN_OBJECT, SINKD_ERROR_NO_LEASE, -ENOENT},
	{SD_BUS_ERROR_UNKNOWN_INTERFACE, SINKD_ERROR_NO_LEASE, -ENOENT},
	{SD_BUS_ERROR_SERVICE_UNKNOWN, SINKD_ERROR_NO_DAEMON, -ECONNREFUSED},
	{SD_BUS_ERROR_NAME_HAS_NO_OWNER, SINKD_ERROR_NO_DAEMON, -ECONNREFUSED},
	{"org.freedesktop.DBus.Error.TimedOut", SINKD_ERROR_NO_DAEMON, -ECONNREFUSED},
	{SD_BUS_ERROR_NO_REPLY, SINKD_ERROR_DAEMON_DIED, -ECONNRESET},
	{SD_BUS_ERROR_TIMEOUT, SINKD_ERROR_DAEMON_DIED, -ECONNRESET},
	{SD_BUS_ERROR_DISCONNECTED, SINKD_ERROR_DAEMON_DIED, -ECONNRESET},
};

static bool has_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

enum sinkd_error_kind bus_error_kind(const char *name)
{
	FOREACH_ELEMENT(known, known_errors)
		if (streq(known->name, name))
			return known->kind;

	/* The many ways in which activation fails. */
	if (has_prefix(name, "org.freedesktop.DBus.Error.Spawn.") ||
	    has_prefix(name, "org.freedesktop.systemd1."))
		return SINKD_ERROR_NO_DAEMON;
	return SINKD_ERROR_FAILED;
}

int bus_error_code(enum sinkd_error_kind kind)
{
	FOREACH_ELEMENT(known, known_errors)
		if (known->kind == kind)
			return known->code;
	return -EIO;
}

int bus_report_death(struct sinkd_error *error)
{
	return report(error, SINKD_ERROR_DAEMON_DIED, -ECONNRESET,
		      "sinkd or the system bus went away, and the lease with it; see 'journalctl -u sinkd'");
}

int bus_report_error(struct sinkd_error *error, const sd_bus_error *bus_error, enum bus_callee callee)
{
	enum sinkd_error_kind kind = bus_error_kind(bus_error->name);
	const char *message = bus_error->message ? bus_error->message : bus_error->name;
	bool could_prompt = streq(bus_error->name, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED);
	int code = could_prompt ? -ENOKEY : bus_error_code(kind);

	switch (kind) {
	case SINKD_ERROR_NO_DAEMON:
		if (callee == CALLEE_LEASE)
			return bus_report_death(error);
		return report(error, kind, code,
			      "sinkd is not running; start it with 'systemctl start sinkd' (%s)", message);
	case SINKD_ERROR_DAEMON_DIED:
		return report(error, kind, code, "sinkd did not answer; see 'journalctl -u sinkd' (%s)",
			      message);
	case SINKD_ERROR_NO_LEASE:
		return report(error, kind, code, "the lease no longer exists");
	default:
		return report(error, kind, code, "%s", message);
	}
}

int bus_report_errno(struct sinkd_error *error, int code)
{
	if (code == -ENOTCONN || code == -ECONNRESET || code == -EPIPE)
		return bus_report_death(error);
	if (code == -ECHILD)
		return report_invalid(error, "a client cannot be used after fork; make a new one");
	return report(error, SINKD_ERROR_FAILED, code, "cannot talk to sinkd: %m");
}

bool bus_sent_by(sd_bus_message *message, const char *sender)
{
	const char *actual = sd_bus_message_get_sender(message);

	return actual && streq(actual, sender);
}

void bus_copy_sender(sd_bus_message *message, char ret[static BUS_NAME_MAX])
{
	const char *sender = sd_bus_message_get_sender(message);

	(void)snprintf(ret, BUS_NAME_MAX, "%s", sender ? sender : BUS_NAME);
}

static int read_entry(sd_bus_message *message, bus_entry_fn read, void *userdata)
{
	struct bus_entry entry = {.message = message};

	int r = sd_bus_message_read(message, "s", &entry.key);
	if (r >= 0)
		r = sd_bus_message_enter_container(message, 'v', NULL);
	if (r < 0)
		return r;

	entry.signature = sd_bus_message_get_signature(message, false);
	r = read(&entry, userdata);
	if (r >= 0 && sd_bus_message_at_end(message, false) == 0)
		r = sd_bus_message_skip(message, NULL);
	if (r >= 0)
		r = sd_bus_message_exit_container(message);
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

int bus_read_dictionary(sd_bus_message *message, bus_entry_fn read, void *userdata)
{
	int r = sd_bus_message_enter_container(message, 'a', "{sv}");

	while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0)
		r = read_entry(message, read, userdata);
	return r < 0 ? r : sd_bus_message_exit_container(message);
}

bool bus_entry_is(const struct bus_entry *entry, const char *key, const char *signature)
{
	return streq(entry->key, key) && streq(entry->signature, signature);
}

int bus_read_bool(sd_bus_message *message, bool *ret)
{
	int value = 0;
	int r = sd_bus_message_read(message, "b", &value);

	*ret = value;
	return r;
}

int bus_read_string(sd_bus_message *message, struct arena *arena, const char **ret)
{
	const char *text = "";

	int r = sd_bus_message_read(message, "s", &text);
	if (r < 0)
		return r;

	*ret = arena_strdup(arena, text);
	return *ret ? 0 : -ENOMEM;
}

int bus_read_strings(sd_bus_message *message, struct arena *arena, const char *const **ret, size_t *ret_count)
{
	_cleanup_buffer_ struct buffer strings = {0};
	const char *text;

	int r = sd_bus_message_enter_container(message, 'a', "s");
	while (r >= 0 && (r = sd_bus_message_read(message, "s", &text)) > 0)
		buffer_append(&strings, &text, sizeof(text));
	if (r < 0 || strings.error < 0)
		return r < 0 ? r : strings.error;

	*ret_count = strings.size / sizeof(text);
	*ret = (const char *const *)arena_copy_strings(arena, (const char *const *)strings.data, *ret_count);
	return *ret ? sd_bus_message_exit_container(message) : -ENOMEM;
}

int bus_lease_id(const char *path, uint64_t *ret)
{
	if (!has_prefix(path, BUS_LEASES "/"))
		return -EINVAL;
	return parse_u64(path + strlen(BUS_LEASES "/"), ret);
}
