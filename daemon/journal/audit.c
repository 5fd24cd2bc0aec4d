/* SPDX-License-Identifier: MIT */
#include "audit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "names.h"
#include "text.h"
#include "units.h"
#include "users.h"

#define MESSAGE_ID_GRANT "5c1b0f6e2d8a4b7f9e3a61c4d07b8f21"
#define MESSAGE_ID_REFUSAL "a47e93d15b6c4f08b2d9e7135fc86a40"
#define MESSAGE_ID_END "e08d6a2974f14c3b8a5f2b9c61d47e93"

#define FIELDS_MAX (24 + PROCESSES_MAX)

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

/* The variable may have been inherited from a parent with another stderr, so compare the two. */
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

/* All of them, unlike in a message, since the accounts are kept by sink. */
static void add_sinks(struct entry *entry, struct audit_lease lease)
{
	struct device_set sinks = spec_sinks(lease.spec);
	char names[CPUS_MAX * (DEVICE_NAME_MAX + 2)] = "";

	for (unsigned i = 0; i < topology_n_devices(lease.topology); i++)
		if (device_set_has(&sinks, i))
			text_append_item(names, sizeof(names), topology_device(lease.topology, i)->name);
	add(entry, "SINKD_SINKS=%s", names);
}

static void add_lease(struct entry *entry, struct audit_lease lease)
{
	const struct spec_group *group = &lease.spec->group;
	char path[4 * CGROUP_PATH_MAX];

	add(entry, "SINKD_LEASE=%" PRIu64, lease.id);
	add(entry, "SINKD_UID=%u", lease.uid);
	add_sinks(entry, lease);
	add(entry, "SINKD_SCOPE=%s", scope_name(lease.spec->scope));
	add(entry, "SINKD_CPUS=%s", CPUSET_TEXT(&lease.spec->cpus));
	add(entry, "SINKD_KERNEL=%d", lease.spec->kernel);
	if (spec_has_one_target(lease.spec))
		add(entry, "SINKD_TARGET=%d", lease.spec->target.tid);
	for (size_t i = 0; i < group->n_processes; i++)
		add(entry, "SINKD_TARGET=%d", group->processes[i].tid);
	if (*group->cgroup)
		add(entry, "SINKD_CGROUP=%s", text_escape(path, sizeof(path), group->cgroup));
	if (*lease.name)
		add(entry, "SINKD_NAME=%s", lease.name);
}

void audit_grant(struct audit_lease lease)
{
	struct device_set sinks = spec_sinks(lease.spec);
	struct entry entry = {0};

	add(&entry, "MESSAGE_ID=" MESSAGE_ID_GRANT);
	add(&entry, "SINKD_EVENT=grant");
	add_lease(&entry, lease);
	send_entry(&entry, LOG_INFO, "Lease %" PRIu64 ": granted %s to %s", lease.id,
		   DEVICES_TEXT(lease.topology, &sinks), USER_NAME(lease.uid));
}

static const char *name_target(const struct spec *spec, const struct lease_usage *usage)
{
	if (spec->scope == SCOPE_CPUS)
		return "everything";
	if (spec->scope == SCOPE_CGROUP)
		return *spec->group.unit ? spec->group.unit : spec->group.cgroup;
	return usage->task_name;
}

void audit_end(struct audit_lease lease, const struct lease_usage *usage, enum sinkd_reason reason,
	       const char *message, uint64_t bytes, enum sinkd_completeness completeness)
{
	char target[4 * CGROUP_PATH_MAX];
	struct entry entry = {0};

	text_escape(target, sizeof(target), name_target(lease.spec, usage));
	add(&entry, "MESSAGE_ID=" MESSAGE_ID_END);
	add(&entry, "SINKD_EVENT=end");
	add_lease(&entry, lease);
	add(&entry, "SINKD_REASON=%s", reason_name(reason));
	add(&entry, "SINKD_TARGET_NAME=%s", target);
	add(&entry, "SINKD_HELD_USEC=%" PRIu64, usage->held_usec);
	add(&entry, "SINKD_WAITED_USEC=%" PRIu64, usage->waited_usec);
	add(&entry, "SINKD_BYTES=%" PRIu64, bytes);
	add(&entry, "SINKD_COMPLETENESS=%s", completeness_name(completeness));
	send_entry(&entry, reason == SINKD_REASON_FAILED ? LOG_ERR : LOG_INFO,
		   "Lease %" PRIu64 ": ended (%s) with %s, %s%s%s (held %s, waited %s, target %s)", lease.id,
		   reason_name(reason), SIZE_TEXT(bytes), completeness_name(completeness),
		   *message ? ": " : "", message, DURATION_TEXT(usage->held_usec),
		   DURATION_TEXT(usage->waited_usec), target);
}

void audit_refusal(uid_t uid, const char *method, const char *error_name, const char *message)
{
	struct entry entry = {0};

	add(&entry, "MESSAGE_ID=" MESSAGE_ID_REFUSAL);
	add(&entry, "SINKD_EVENT=refusal");
	add(&entry, "SINKD_UID=%u", uid);
	add(&entry, "SINKD_METHOD=%s", method);
	add(&entry, "SINKD_ERROR=%s", error_name);
	/* journald limits each priority apart, so a flood of these cannot crowd out the grants. */
	send_entry(&entry, LOG_WARNING, "Refused %s to %s: %s", method, USER_NAME(uid), message);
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
