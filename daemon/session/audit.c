/* SPDX-License-Identifier: MIT */
#include "audit.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "internal.h"
#include "text.h"
#include "units.h"

#define MESSAGE_ID_GRANT "5c1b0f6e2d8a4b7f9e3a61c4d07b8f21"
#define MESSAGE_ID_REFUSAL "a47e93d15b6c4f08b2d9e7135fc86a40"
#define MESSAGE_ID_END "e08d6a2974f14c3b8a5f2b9c61d47e93"

#define FIELDS_MAX 20

struct entry {
	struct iovec fields[FIELDS_MAX];
	size_t n_fields;
};

static void add(struct entry *entry, const char *format, ...) _printf_(2, 3);
static void add(struct entry *entry, const char *format, ...)
{
	va_list arguments;
	char *field;

	if (entry->n_fields == FIELDS_MAX)
		return;
	va_start(arguments, format);
	int length = vasprintf(&field, format, arguments);
	va_end(arguments);
	if (length >= 0)
		entry->fields[entry->n_fields++] = (struct iovec){field, (size_t)length};
}

/* The variable alone may only be inherited. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char identity[64];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st) < 0)
		return false;
	(void)snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
	return streq(stream, identity);
}

static void send_entry(struct entry *entry, int priority, const char *format, ...) _printf_(3, 4);
static void send_entry(struct entry *entry, int priority, const char *format, ...)
{
	char message[2 * FAILURE_MESSAGE_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	add(entry, "MESSAGE=%s", message);
	add(entry, "PRIORITY=%d", priority);
	if (!stderr_is_journal() || sd_journal_sendv(entry->fields, (int)entry->n_fields) < 0)
		(void)fprintf(stderr, "sinkd: %s\n", message);
	for (size_t i = 0; i < entry->n_fields; i++)
		free(entry->fields[i].iov_base);
}

static void add_lease(struct entry *entry, const struct lease *lease, const char *sinks)
{
	add(entry, "SINKD_LEASE=%" PRIu64, lease->id);
	add(entry, "SINKD_UID=%u", lease_uid(lease));
	add(entry, "SINKD_SINKS=%s", sinks);
	add(entry, "SINKD_SCOPE=%s", scope_name(lease->spec.scope));
	add(entry, "SINKD_CPUS=%s", CPUSET_TEXT(&lease->spec.cpus));
	add(entry, "SINKD_KERNEL=%d", lease->spec.kernel);
	if (lease->spec.scope != SCOPE_CPUS)
		add(entry, "SINKD_TARGET=%d", lease->spec.target.tid);
	if (*lease->terms.name)
		add(entry, "SINKD_NAME=%s", lease->terms.name);
}

void audit_grant(const struct lease *lease)
{
	char sinks[SINKS_TEXT_MAX], user[USER_NAME_MAX];
	struct entry entry = {0};

	lease_format_sinks(lease, sinks, sizeof(sinks));
	add(&entry, "MESSAGE_ID=" MESSAGE_ID_GRANT);
	add(&entry, "SINKD_EVENT=grant");
	add_lease(&entry, lease, sinks);
	send_entry(&entry, LOG_INFO, "Lease %" PRIu64 ": granted %s to %s", lease->id, sinks,
		   user_name(lease_uid(lease), user));
}

void audit_end(const struct lease *lease)
{
	struct totals totals = log_head(lease->delivery.log).totals;
	const char *completeness = completeness_name(totals_completeness(&totals));
	struct entry entry = {0};
	char sinks[SINKS_TEXT_MAX];

	lease_format_sinks(lease, sinks, sizeof(sinks));
	add(&entry, "MESSAGE_ID=" MESSAGE_ID_END);
	add(&entry, "SINKD_EVENT=end");
	add_lease(&entry, lease, sinks);
	add(&entry, "SINKD_REASON=%s", reason_name(lease->reason));
	add(&entry, "SINKD_BYTES=%" PRIu64, totals.bytes);
	add(&entry, "SINKD_COMPLETENESS=%s", completeness);
	send_entry(&entry, lease->reason == SINKD_REASON_FAILED ? LOG_ERR : LOG_INFO,
		   "Lease %" PRIu64 ": ended (%s) with %s, %s%s%s", lease->id, reason_name(lease->reason),
		   SIZE_TEXT(totals.bytes), completeness, *lease->cause.message ? ": " : "",
		   lease->cause.message);
}

void audit_refusal(const struct caller *caller, const char *method, const char *error_name,
		   const char *message)
{
	struct entry entry = {0};
	char user[USER_NAME_MAX];

	add(&entry, "MESSAGE_ID=" MESSAGE_ID_REFUSAL);
	add(&entry, "SINKD_EVENT=refusal");
	add(&entry, "SINKD_UID=%u", caller_uid(caller));
	add(&entry, "SINKD_METHOD=%s", method);
	add(&entry, "SINKD_ERROR=%s", error_name);
	/* journald limits each priority apart, so a flood of these cannot crowd out the grants. */
	send_entry(&entry, LOG_WARNING, "Refused %s to %s: %s", method, user_name(caller_uid(caller), user),
		   message);
}

void audit_note(int priority, const char *format, ...)
{
	char message[2 * FAILURE_MESSAGE_MAX];
	struct entry entry = {0};
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	send_entry(&entry, priority, "%s", message);
}

const char *user_name(uid_t uid, char buffer[static USER_NAME_MAX])
{
	_cleanup_fclose_ FILE *file = fopen("/etc/passwd", "re");

	for (const struct passwd *user; file && (user = fgetpwent(file));)
		if (user->pw_uid == uid)
			return text_escape(buffer, USER_NAME_MAX, user->pw_name);
	(void)snprintf(buffer, USER_NAME_MAX, "uid %u", uid);
	return buffer;
}
