/* SPDX-License-Identifier: MIT */
#include "ledger.h"

#include "clock.h"
#include "units.h"

#define SEPARATORS ", "

/* The sinks go by their numbers, so that trbe2 comes before trbe10. */
static int compare_rows(const void *a, const void *b)
{
	const struct ledger_row *first = a, *second = b;

	return order_of(first->uid, second->uid) ?: strverscmp(first->sink, second->sink);
}

static int add_row(struct ledger *ledger, const struct ledger_row *added)
{
	size_t count = ARRAY_COUNT(struct ledger_row, &ledger->rows);
	struct ledger_row *row =
		count > 0 ? bsearch(added, ledger->rows.data, count, sizeof(*row), compare_rows) : NULL;

	if (row) {
		row->leases += added->leases;
		row->held_usec = add_saturating(row->held_usec, added->held_usec);
		row->waited_usec = add_saturating(row->waited_usec, added->waited_usec);
	} else {
		buffer_append(&ledger->rows, added, sizeof(*added));
		array_sort(&ledger->rows, sizeof(*added), compare_rows);
	}
	return ledger->rows.error;
}

/* Moves on to the next name in the list, and returns its length, or 0 at the end. */
static size_t next_sink(const char **list)
{
	*list += strspn(*list, SEPARATORS);
	return strcspn(*list, SEPARATORS);
}

static bool is_sink_list(const char *list)
{
	size_t longest = 0;

	for (size_t length; list && (length = next_sink(&list)) > 0; list += length)
		longest = MAX(longest, length);
	return longest > 0 && longest < LEDGER_SINK_MAX;
}

static bool is_number(const char *text, uint64_t *ret)
{
	return text && parse_u64(text, ret) >= 0;
}

int ledger_add(struct ledger *ledger, const struct end_record *record)
{
	struct ledger_row row = {.leases = 1};
	const char *list = record->sinks;
	uint64_t uid;
	int r = 0;

	if (!is_number(record->uid, &uid) || uid != (uid_t)uid || !is_sink_list(list) ||
	    !is_number(record->held_usec, &row.held_usec) ||
	    !is_number(record->waited_usec, &row.waited_usec)) {
		ledger->left_out++;
		return 0;
	}

	row.uid = (uid_t)uid;
	for (size_t length; r == 0 && (length = next_sink(&list)) > 0; list += length) {
		(void)snprintf(row.sink, sizeof(row.sink), "%.*s", (int)length, list);
		r = add_row(ledger, &row);
	}
	return r;
}

void ledger_done(struct ledger *ledger)
{
	buffer_done(&ledger->rows);
}
