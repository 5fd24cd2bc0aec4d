/* SPDX-License-Identifier: MIT */
/*
 * The keys and names here are the format, so they are only ever added. A test finds a member that is missing.
 */
#include "saved-lease.h"

#define TASK_ITEM ITEM(struct task_id, AS_OBJECT(task_fields))
#define GID_ITEM ITEM(gid_t, AS(UNSIGNED))

static const char *progress_name(enum progress progress)
{
	static const char *const names[] = {[PROGRESS_NEW] = "new",
					    [PROGRESS_QUEUED] = "queued",
					    [PROGRESS_READY] = "ready",
					    [PROGRESS_TRACED] = "traced"};

	return names[progress];
}

static const struct field task_fields[] = {
	FIELD(struct task_id, tid, "tid", AS(UNSIGNED)),
	FIELD(struct task_id, start_ticks, "start-ticks", AS(UNSIGNED)),
	{0},
};

static const struct field group_fields[] = {
	FIELD(struct spec_group, processes, "processes", AS_ARRAY(struct spec_group, n_processes, TASK_ITEM)),
	FIELD(struct spec_group, children, "children", AS(FLAG)),
	FIELD(struct spec_group, cgroup, "cgroup", AS(TEXT)),
	FIELD(struct spec_group, unit, "unit", AS(TEXT)),
	{0},
};

static const struct field filter_fields[] = {
	FIELD(struct spec_filter, kind, "kind", AS_ENUM(filter_kind_name, FILTER_STOP + 1)),
	FIELD(struct spec_filter, offset, "offset", AS(UNSIGNED)),
	FIELD(struct spec_filter, size, "size", AS(UNSIGNED)),
	FIELD(struct spec_filter, has_file, "has-file", AS(FLAG)),
	FIELD(struct spec_filter, device, "device", AS(UNSIGNED)),
	FIELD(struct spec_filter, inode, "inode", AS(UNSIGNED)),
	{0},
};

static const struct field sample_fields[] = {
	FIELD(struct spec_sample, name, "name", AS(TEXT)),
	FIELD(struct spec_sample, type, "type", AS(UNSIGNED)),
	FIELD(struct spec_sample, config, "config", AS(UNSIGNED)),
	FIELD(struct spec_sample, period, "period", AS(UNSIGNED)),
	FIELD(struct spec_sample, frequency, "frequency", AS(UNSIGNED)),
	FIELD(struct spec_sample, user, "user", AS(FLAG)),
	FIELD(struct spec_sample, kernel, "kernel", AS(FLAG)),
	{0},
};

static const struct field trigger_fields[] = {
	FIELD(struct spec_trigger, kind, "kind", AS(UNSIGNED)),
	FIELD(struct spec_trigger, name, "name", AS(TEXT)),
	FIELD(struct spec_trigger, inode, "inode", AS(UNSIGNED)),
	FIELD(struct spec_trigger, build_id, "build-id",
	      AS_ARRAY(struct spec_trigger, build_id_size, ITEM(uint8_t, AS(UNSIGNED)))),
	FIELD(struct spec_trigger, offset, "offset", AS(UNSIGNED)),
	FIELD(struct spec_trigger, limit_usec, "limit-usec", AS(UNSIGNED)),
	{0},
};

/* The next run numbers the devices afresh, so it looks the rest up by this name. */
static const struct field route_fields[] = {
	FIELD(struct spec_route, sink, "sink", AS(TEXT)),
	{0},
};

static const struct field spec_fields[] = {
	FIELD(struct spec, scope, "scope", AS_ENUM(scope_name, SCOPES)),
	FIELD(struct spec, pid, "pid", AS(UNSIGNED)),
	FIELD(struct spec, target, "target", AS_OBJECT(task_fields)),
	FIELD(struct spec, group, "group", AS_OBJECT(group_fields)),
	FIELD(struct spec, inherit, "inherit", AS(FLAG)),
	FIELD(struct spec, on_exec, "on-exec", AS(FLAG)),
	FIELD(struct spec, user, "user", AS(FLAG)),
	FIELD(struct spec, kernel, "kernel", AS(FLAG)),
	FIELD(struct spec, pmu_type, "pmu-type", AS(UNSIGNED)),
	FIELD(struct spec, config, "config", AS_WHOLE_ARRAY(ITEM(uint64_t, AS(UNSIGNED)))),
	FIELD(struct spec, trcconfigr, "trcconfigr", AS(UNSIGNED)),
	FIELD(struct spec, drain, "drain", AS_ENUM(drain_mode_name, DRAIN_MODES)),
	FIELD(struct spec, aux_size, "aux-size", AS(UNSIGNED)),
	FIELD(struct spec, data_size, "data-size", AS(UNSIGNED)),
	FIELD(struct spec, flight_size, "flight-size", AS(UNSIGNED)),
	FIELD(struct spec, filters, "filters",
	      AS_ARRAY(struct spec, n_filters, ITEM(struct spec_filter, AS_OBJECT(filter_fields)))),
	FIELD(struct spec, samples, "samples",
	      AS_ARRAY(struct spec, n_samples, ITEM(struct spec_sample, AS_OBJECT(sample_fields)))),
	FIELD(struct spec, triggers, "triggers",
	      AS_ARRAY(struct spec, n_triggers, ITEM(struct spec_trigger, AS_OBJECT(trigger_fields)))),
	FIELD(struct spec, cpus, "cpus", AS(CPUS)),
	FIELD(struct spec, routes, "routes",
	      AS_WHOLE_ARRAY(ITEM(struct spec_route, AS_OBJECT(route_fields)))),
	{0},
};

static const struct field owner_fields[] = {
	FIELD(struct identity, uid, "uid", AS(UNSIGNED)),
	FIELD(struct identity, groups, "groups", AS_ARRAY(struct identity, n_groups, GID_ITEM)),
	FIELD(struct identity, approved, "approved", AS(UNSIGNED)),
	{0},
};

static const struct field terms_fields[] = {
	FIELD(struct lease_terms, name, "name", AS(TEXT)),
	FIELD(struct lease_terms, priority, "priority", AS_ENUM(priority_name, PRIORITY_HIGH + 1)),
	FIELD(struct lease_terms, detach, "detach", AS(FLAG)),
	FIELD(struct lease_terms, start, "start", AS(FLAG)),
	FIELD(struct lease_terms, share, "share", AS(FLAG)),
	FIELD(struct lease_terms, wait_children, "wait-children", AS(FLAG)),
	FIELD(struct lease_terms, wait_usec, "wait-usec", AS(UNSIGNED)),
	FIELD(struct lease_terms, duration_usec, "duration-usec", AS(UNSIGNED)),
	FIELD(struct lease_terms, max_bytes, "max-bytes", AS(UNSIGNED)),
	FIELD(struct lease_terms, log_size, "log-size", AS(UNSIGNED)),
	{0},
};

static const struct field program_fields[] = {
	FIELD(struct program, never_execed, "never-execed", AS(UNSIGNED)),
	FIELD(struct program, code_start, "code-start", AS(UNSIGNED)),
	FIELD(struct program, code_end, "code-end", AS(UNSIGNED)),
	FIELD(struct program, stack_start, "stack-start", AS(UNSIGNED)),
	{0},
};

static const struct field request_fields[] = {
	FIELD(struct saved_request, id, "id", AS(UNSIGNED)),
	FIELD(struct saved_request, owner, "owner", AS_OBJECT(owner_fields)),
	FIELD(struct saved_request, exempt, "exempt", AS(FLAG)),
	FIELD(struct saved_request, terms, "terms", AS_OBJECT(terms_fields)),
	FIELD(struct saved_request, duration_usec, "duration-usec", AS(UNSIGNED)),
	FIELD(struct saved_request, spec, "spec", AS_OBJECT(spec_fields)),
	FIELD(struct saved_request, program, "program", AS_OBJECT(program_fields)),
	FIELD(struct saved_request, lineage, "lineage", AS_ARRAY(struct saved_request, n_lineage, TASK_ITEM)),
	FIELD(struct saved_request, cgroup, "cgroup", AS(TEXT)),
	{0},
};

static const struct field place_fields[] = {
	FIELD(struct ticket_place, serial, "serial", AS(UNSIGNED)),
	FIELD(struct ticket_place, goes_first, "goes-first", AS(FLAG)),
	FIELD(struct ticket_place, was_granted, "was-granted", AS(FLAG)),
	FIELD(struct ticket_place, has_waited, "has-waited", AS(FLAG)),
	FIELD(struct ticket_place, deadline, "deadline", AS(UNSIGNED)),
	FIELD(struct ticket_place, duration_usec, "duration-usec", AS(UNSIGNED)),
	FIELD(struct ticket_place, contested_since, "contested-since", AS(UNSIGNED)),
	{0},
};

static const struct field credentials_fields[] = {
	FIELD(struct credentials, uid, "uid", AS(UNSIGNED)),
	FIELD(struct credentials, gid, "gid", AS(UNSIGNED)),
	FIELD(struct credentials, groups, "groups", AS_ARRAY(struct credentials, n_groups, GID_ITEM)),
	FIELD(struct credentials, user_namespace, "user-namespace", AS(UNSIGNED)),
	{0},
};

static const struct field permit_fields[] = {
	FIELD(struct permit, rights, "rights", AS(UNSIGNED)),
	FIELD(struct permit, credentials, "credentials", AS_OBJECT(credentials_fields)),
	FIELD(struct permit, ordinary, "ordinary", AS(FLAG)),
	FIELD(struct permit, may_brake, "may_brake", AS(FLAG)),
	FIELD(struct permit, why, "why", AS(TEXT)),
	{0},
};

static const struct field usage_fields[] = {
	FIELD(struct lease_usage, held_usec, "held-usec", AS(UNSIGNED)),
	FIELD(struct lease_usage, waited_usec, "waited-usec", AS(UNSIGNED)),
	FIELD(struct lease_usage, task_name, "task-name", AS(TEXT)),
	{0},
};

static const struct field failure_fields[] = {
	FIELD(struct failure, error, "error", AS(INT)),
	FIELD(struct failure, message, "message", AS(TEXT)),
	{0},
};

static const struct field ending_fields[] = {
	FIELD(struct ending, reason, "reason", AS(UNSIGNED)),
	FIELD(struct ending, cause, "cause", AS_OBJECT(failure_fields)),
	FIELD(struct ending, released, "released", AS(FLAG)),
	FIELD(struct ending, cut_short, "cut-short", AS(FLAG)),
	{0},
};

static const struct field cause_fields[] = {
	FIELD(struct sinkd_wire_trigger, size, "size", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, kind, "kind", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, number, "number", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, pid, "pid", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, tid, "tid", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, signal, "signal", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, reserved, "reserved", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, address, "address", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, time, "time", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, realtime_nsec, "realtime-nsec", AS(UNSIGNED)),
	FIELD(struct sinkd_wire_trigger, duration_nsec, "duration-nsec", AS(UNSIGNED)),
	{0},
};

static const struct field snapshot_fields[] = {
	FIELD(struct saved_snapshot, trigger, "trigger", AS(UNSIGNED)),
	FIELD(struct saved_snapshot, cause, "cause", AS_OBJECT(cause_fields)),
	{0},
};

static const struct field course_fields[] = {
	FIELD(struct saved_course, progress, "progress", AS_ENUM(progress_name, PROGRESS_TRACED + 1)),
	FIELD(struct saved_course, started, "started", AS(FLAG)),
	FIELD(struct saved_course, holding, "holding", AS(FLAG)),
	FIELD(struct saved_course, capturing, "capturing", AS(FLAG)),
	FIELD(struct saved_course, ended, "ended", AS(FLAG)),
	FIELD(struct saved_course, phase_began, "phase-began", AS(UNSIGNED)),
	FIELD(struct saved_course, waited_usec, "waited-usec", AS(UNSIGNED)),
	FIELD(struct saved_course, since_usec, "since-usec", AS(UNSIGNED)),
	FIELD(struct saved_course, deadline_usec, "deadline-usec", AS(UNSIGNED)),
	FIELD(struct saved_course, first_grant_ticks, "first-grant-ticks", AS(UNSIGNED)),
	FIELD(struct saved_course, place, "place", AS_OBJECT(place_fields)),
	FIELD(struct saved_course, permit, "permit", AS_OBJECT(permit_fields)),
	FIELD(struct saved_course, usage, "usage", AS_OBJECT(usage_fields)),
	FIELD(struct saved_course, ending, "ending", AS_OBJECT(ending_fields)),
	FIELD(struct saved_course, snapshots, "snapshots",
	      AS_ARRAY(struct saved_course, n_snapshots,
		       ITEM(struct saved_snapshot, AS_OBJECT(snapshot_fields)))),
	FIELD(struct saved_course, last_snapshot, "last-snapshot", AS(UNSIGNED)),
	FIELD(struct saved_course, missed_snapshots, "missed-snapshots", AS(UNSIGNED)),
	{0},
};

const struct field saved_lease_fields[] = {
	FIELD(struct saved_lease, request, "request", AS_OBJECT(request_fields)),
	FIELD(struct saved_lease, course, "course", AS_OBJECT(course_fields)),
	{0},
};

void saved_lease_write(const struct saved_lease *saved, struct buffer *buffer)
{
	json_auto_t *json = json_pack("{siso}", "version", SAVED_STATE_VERSION, "lease",
				      fields_to_json(saved_lease_fields, saved));
	_cleanup_free_ char *text = json_dumps(json, JSON_COMPACT);

	if (text)
		buffer_append(buffer, text, strlen(text));
	else
		buffer->error = -ENOMEM;
}

int saved_lease_read(const struct buffer *buffer, struct saved_lease *ret, struct failure *failure)
{
	json_error_t error;

	json_auto_t *json =
		json_loadb((const char *)buffer->data, buffer->size, JSON_REJECT_DUPLICATES, &error);
	if (!json)
		return fail(failure, -EBADMSG, "its state is not JSON: %s", error.text);

	json_int_t version = json_integer_value(json_object_get(json, "version"));
	if (version != SAVED_STATE_VERSION)
		return fail(failure, -EBADMSG, "its state has version %lld, and this sinkd reads version %d",
			    version, SAVED_STATE_VERSION);

	memset(ret, 0, sizeof(*ret));
	return fields_from_json(saved_lease_fields, json_object_get(json, "lease"), ret, failure);
}

bool saved_course_equal(const struct saved_course *a, const struct saved_course *b)
{
	return fields_equal(course_fields, a, b);
}

const char *part_of_snapshot(uint64_t number, char buffer[static PART_NAME_MAX])
{
	(void)snprintf(buffer, PART_NAME_MAX, "k%x", (unsigned)number & 0xfffffff);
	return buffer;
}
