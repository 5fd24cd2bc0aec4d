/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "commands.h"
#include "describe.h"
#include "journal.h"
#include "table.h"
#include "units.h"

static json_t *row_to_json(const struct ledger_row *row)
{
	const struct json_member members[] = {
		{"uid", json_count(row->uid)},
		{"user", json_string(DESCRIBE(user, row->uid))},
		{"sink", json_text(row->sink)},
		{"leases", json_count(row->leases)},
		{"held_usec", json_count(row->held_usec)},
		{"waited_usec", json_count(row->waited_usec)},
	};

	return json_from_members(members, ELEMENTSOF(members));
}

static int print_table(const struct ledger *ledger)
{
	static const char *const headings[] = {"USER", "SINK", "LEASES", "HELD", "WAITED"};
	_cleanup_(table_done) struct table table = {.n_columns = ELEMENTSOF(headings)};

	FOREACH_ELEMENT(heading, headings)
		table_add(&table, "%s", *heading);
	ARRAY_FOREACH(const struct ledger_row, row, &ledger->rows) {
		table_add(&table, "%s", DESCRIBE(user, row->uid));
		table_add(&table, "%s", row->sink);
		table_add(&table, "%" PRIu64, row->leases);
		table_add(&table, "%s", DURATION_TEXT(row->held_usec));
		table_add(&table, "%s", DURATION_TEXT(row->waited_usec));
	}
	if (table_print(&table, stdout) >= 0)
		return STATUS_OK;
	say_error("out of memory");
	return STATUS_FAILED;
}

int command_usage(const struct options *options)
{
	_cleanup_(ledger_done) struct ledger ledger = {0};
	struct sinkd_error error;

	if (journal_read_ends(options->since_usec, &ledger, &error) < 0)
		return report_error(&error);
	if (ledger.left_out > 0)
		say("left out %" PRIu64
		    " lease%s whose times the journal lacks; sinkd 1.0 did not record them",
		    ledger.left_out, plural(ledger.left_out));

	const struct ledger_row *rows = ARRAY_ITEMS(const struct ledger_row, &ledger.rows);
	size_t count = ARRAY_COUNT(struct ledger_row, &ledger.rows);
	if (options->json)
		return json_print(JSON_ARRAY_OF(i, count, row_to_json(&rows[i])), JSON_INDENT(2));
	if (count > 0)
		return print_table(&ledger);
	say("no ended leases to count; 'sinkctl leases' lists the live ones");
	return STATUS_OK;
}
