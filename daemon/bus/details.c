/* SPDX-License-Identifier: MIT */
/* The reply to GetDetails: what is private about a lease. */
#include "call.h"
#include "text.h"

/* Appends one entry unless an earlier one failed. */
#define PUT(key, type, value) (r = r < 0 ? r : sd_bus_message_append(reply, "{sv}", key, type, value))

static int open_array(sd_bus_message *reply, const char *key, const char *signature)
{
	int r = sd_bus_message_open_container(reply, 'e', "sv");
	if (r >= 0)
		r = sd_bus_message_append(reply, "s", key);
	if (r >= 0)
		r = sd_bus_message_open_container(reply, 'v', signature);
	return r < 0 ? r : sd_bus_message_open_container(reply, 'a', signature + 1);
}

static int close_array(sd_bus_message *reply, int r)
{
	for (int depth = 3; r >= 0 && depth > 0; depth--)
		r = sd_bus_message_close_container(reply);
	return r;
}

static int append_gaps(sd_bus_message *reply, const struct log *log)
{
	int r = open_array(reply, "gaps", "a{st}");
	for (enum sinkd_gap_cause cause = 0; r >= 0 && cause < GAP_CAUSES; cause++)
		if (log_count_gaps(log, cause) > 0)
			r = sd_bus_message_append(reply, "{st}", gap_cause_name(cause),
						  log_count_gaps(log, cause));
	return close_array(reply, r);
}

static int append_pids(sd_bus_message *reply, const struct spec_group *group)
{
	int r = open_array(reply, "pids", "au");
	for (size_t i = 0; r >= 0 && i < group->n_processes; i++)
		r = sd_bus_message_append(reply, "u", (uint32_t)group->processes[i].tid);
	return close_array(reply, r);
}

static int append_triggers(sd_bus_message *reply, const struct spec *spec)
{
	int r = open_array(reply, "triggers", "as");
	for (size_t i = 0; r >= 0 && i < spec->n_triggers; i++)
		r = sd_bus_message_append(reply, "s", spec->triggers[i].name);
	return close_array(reply, r);
}

static int append_snapshot(sd_bus_message *reply, const struct snapshot *snapshot, const struct spec *spec)
{
	const struct spec_trigger *trigger = &spec->triggers[snapshot->trigger];
	const struct sinkd_wire_trigger *cause = &snapshot->cause;

	int r = sd_bus_message_open_container(reply, 'a', "{sv}");
	PUT("number", "t", cause->number);
	PUT("kind", "s", trigger_kind_name(trigger->kind));
	PUT("trigger", "s", trigger->name);
	PUT("pid", "u", cause->pid);
	PUT("tid", "u", cause->tid);
	PUT("time-usec", "t", cause->realtime_nsec / NSEC_PER_USEC);
	PUT("bytes", "t", log_head(snapshot->log).totals.bytes);
	if (trigger->kind == SINKD_TRIGGER_CRASH)
		PUT("signal", "u", cause->signal);
	if (trigger->kind == SINKD_TRIGGER_SLOW)
		PUT("duration-usec", "t", cause->duration_nsec / NSEC_PER_USEC);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}

static int append_snapshots(sd_bus_message *reply, const struct snapshots *snapshots, const struct spec *spec)
{
	const struct snapshot *snapshot;

	int r = open_array(reply, "snapshots", "aa{sv}");
	TAILQ_FOREACH(snapshot, &snapshots->all, link)
		if (r >= 0 && !snapshot->discarded)
			r = append_snapshot(reply, snapshot, spec);
	r = close_array(reply, r);
	PUT("missed", "t", snapshots->missed);
	return r;
}

int details_append(sd_bus_message *reply, const struct lease *lease, const struct caller *caller)
{
	const struct delivery *delivery = &lease_session(lease)->delivery;
	const struct failure *cause = &lease_ending(lease)->cause;
	const struct spec *spec = &lease_session(lease)->spec;
	struct totals totals = log_head(delivery->log).totals;
	struct reader_census census = {0};
	char path[4 * CGROUP_PATH_MAX];

	delivery_count(delivery, NULL, &census);

	int r = sd_bus_message_open_container(reply, 'a', "{sv}");
	PUT("scope", "s", scope_name(spec->scope));
	if (spec_has_one_target(spec))
		PUT("pid", "u", (uint32_t)spec->target.tid);
	if (r >= 0 && spec->scope == SCOPE_PROCESSES)
		r = append_pids(reply, &spec->group);
	if (spec->scope == SCOPE_CGROUP)
		PUT("cgroup", "s", text_escape(path, sizeof(path), spec->group.cgroup));
	if (*spec->group.unit)
		PUT("unit", "s", spec->group.unit);
	PUT("cpus", "s", CPUSET_TEXT(&spec->cpus));
	PUT("kernel", "b", spec->kernel);
	PUT("drain", "s", drain_mode_name(spec->drain));
	PUT("aux-size", "t", spec->aux_size);
	PUT("log-size", "t", delivery->setup.capacity);
	PUT("flight-size", "t", spec->flight_size);
	PUT("bytes", "t", totals.bytes);
	PUT("chunks", "t", totals.chunks);
	PUT("readers", "u", census.readers);
	PUT("completeness", "s", completeness_name(delivery_completeness(delivery)));
	PUT("shared", "b", session_standing(lease_session(lease), caller) == STANDING_SHARER);
	if (r >= 0 && spec->n_triggers > 0)
		r = append_triggers(reply, spec);
	/* A sharer reads only from when it came, and a snapshot may be older. */
	if (r >= 0 && spec->n_triggers > 0 &&
	    session_standing(lease_session(lease), caller) != STANDING_SHARER)
		r = append_snapshots(reply, &delivery->snapshots, spec);
	if (*cause->message)
		PUT("message", "s", cause->message);
	if (cause->error < 0)
		PUT("error", "s", error_name(cause->error));
	if (r >= 0)
		r = append_gaps(reply, delivery->log);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}
