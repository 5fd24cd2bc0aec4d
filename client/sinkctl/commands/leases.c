/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "commands.h"
#include "connection.h"
#include "describe.h"
#include "firing.h"
#include "table.h"
#include "text.h"
#include "units.h"

/* NULL for a lease that is not the caller's to look into, or that has just gone. */
static struct sinkd_details *fetch_details(struct sinkd_client *client, const struct sinkd_lease_info *info)
{
	struct sinkd_details *details = NULL;

	if (info->uid == geteuid() || geteuid() == 0)
		(void)sinkd_get_details(client, info->id, &details, NULL);
	return details;
}

static json_t *snapshot_to_json(const struct sinkd_kept_snapshot *snapshot)
{
	json_auto_t *object = json_from_firing(snapshot);

	return json_object_set_new(object, "bytes", json_count(snapshot->bytes)) < 0 ? NULL
										     : json_incref(object);
}

static json_t *details_to_json(const struct sinkd_details *details)
{
	if (!details)
		return json_null();

	const struct json_member members[] = {
		{"scope", json_string(sinkd_scope_name(details->scope))},
		{"pid", json_if_known((uint64_t)details->pid)},
		{"pids", JSON_ARRAY_OF(i, details->n_pids, json_integer(details->pids[i]))},
		{"cgroup", json_if_said(details->cgroup)},
		{"unit", json_if_said(details->unit)},
		{"cpus", json_text(details->cpus)},
		{"kernel", json_boolean(details->kernel)},
		{"drain", json_string(sinkd_drain_name(details->drain))},
		{"aux_size", json_count(details->aux_size)},
		{"log_size", json_count(details->log_size)},
		{"flight_size", json_if_known(details->flight_size)},
		{"bytes", json_count(details->bytes)},
		{"chunks", json_count(details->chunks)},
		{"readers", json_count(details->readers)},
		{"completeness", json_string(sinkd_completeness_name(details->completeness))},
		{"gap_counts", json_gap_counts(details->gaps_by_cause)},
		{"triggers", JSON_ARRAY_OF(i, details->n_triggers, json_text(details->triggers[i]))},
		{"snapshots",
		 JSON_ARRAY_OF(i, details->n_snapshots, snapshot_to_json(details->snapshots[i]))},
		{"missed", json_count(details->missed)},
		{"message", json_if_said(details->message)},
	};
	return json_from_members(members, ELEMENTSOF(members));
}

static json_t *lease_to_json(struct sinkd_client *client, const struct sinkd_lease_info *info)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = fetch_details(client, info);
	json_auto_t *lease = json_from_lease(info);

	return json_object_set_new(lease, "details", details_to_json(details)) < 0 ? NULL
										   : json_incref(lease);
}

static void add_row(struct table *table, const struct sinkd_lease_info *lease,
		    const struct sinkd_details *details)
{
	table_add(table, "%" PRIu64, lease->id);
	table_add(table, "%s", *lease->name ? lease->name : "-");
	table_add(table, "%s", DESCRIBE(user, lease->uid));
	table_add(table, "%s", DESCRIBE(state, lease));
	table_add(table, "%s", sinkd_priority_name(lease->priority));
	table_add(table, "%s", DESCRIBE(time, lease->since_usec));
	table_add(table, "%s", DESCRIBE(time, lease->deadline_usec));
	if (!details)
		table_add(table, "-");
	else if (details->scope == SINKD_SCOPE_CPUS)
		table_add(table, "CPUs %s", details->cpus);
	else if (details->scope == SINKD_SCOPE_CGROUP)
		table_add(table, "%s %s", *details->unit ? "unit" : "cgroup",
			  *details->unit ? details->unit : details->cgroup);
	else if (details->n_pids > 1)
		table_add(table, "process %d and %zu more", details->pids[0], details->n_pids - 1);
	else if (details->n_pids == 1)
		table_add(table, "process %d and children", details->pids[0]);
	else
		table_add(table, "%s %d", sinkd_scope_name(details->scope), details->pid);
	table_add(table, "%s", details ? SIZE_TEXT(details->bytes) : "-");
	table_add(table, "%s", DESCRIBE(sinks, lease));
}

static void add_triggers(struct table *notes, const struct sinkd_lease_info *lease,
			 const struct sinkd_details *details)
{
	char names[DESCRIPTION_MAX] = "";

	for (size_t i = 0; i < details->n_triggers; i++)
		text_append_item(names, sizeof(names), details->triggers[i]);
	table_add(notes, "%s", "");
	table_add(notes,
		  "Lease %" PRIu64 " has %zu snapshot%s waiting, and has missed %" PRIu64 ". Triggers: %s",
		  lease->id, details->n_snapshots, plural(details->n_snapshots), details->missed, names);
	for (size_t i = 0; i < details->n_snapshots; i++) {
		const struct sinkd_kept_snapshot *snapshot = details->snapshots[i];

		table_add(notes, "  %" PRIu64 ": %s, %s", snapshot->number, DESCRIBE(firing, snapshot),
			  SIZE_TEXT(snapshot->bytes));
	}
}

static int print_table(struct sinkd_client *client, const struct sinkd_status *status)
{
	static const char *const headings[] = {"ID",    "NAME",  "USER",   "STATE", "PRIORITY",
					       "SINCE", "UNTIL", "TARGET", "TRACE", "SINKS"};
	_cleanup_(table_done) struct table table = {.n_columns = ELEMENTSOF(headings)};
	_cleanup_(table_done) struct table notes = {.n_columns = 1};

	FOREACH_ELEMENT(heading, headings)
		table_add(&table, "%s", *heading);
	for (size_t i = 0; i < status->n_leases; i++) {
		_cleanup_(sinkd_details_freep) struct sinkd_details *details =
			fetch_details(client, status->leases[i]);

		add_row(&table, status->leases[i], details);
		if (details && details->n_triggers > 0)
			add_triggers(&notes, status->leases[i], details);
	}
	if (table_print(&table, stdout) >= 0 && table_print(&notes, stdout) >= 0)
		return STATUS_OK;
	say_error("out of memory");
	return STATUS_FAILED;
}

int command_leases(const struct options *options)
{
	_cleanup_(sinkd_client_freep) struct sinkd_client *client = NULL;
	_cleanup_(sinkd_status_freep) struct sinkd_status *status = NULL;
	struct sinkd_error error;

	if (sinkd_client_new(&client, &error) < 0 || sinkd_get_status(client, &status, &error) < 0)
		return report_error(&error);
	if (options->json)
		return json_print(
			JSON_ARRAY_OF(i, status->n_leases, lease_to_json(client, status->leases[i])),
			JSON_INDENT(2));
	if (status->n_leases > 0)
		return print_table(client, status);
	say("no leases");
	return STATUS_OK;
}
