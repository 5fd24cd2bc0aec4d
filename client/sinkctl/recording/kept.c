/* SPDX-License-Identifier: MIT */
#include "kept.h"

#include <inttypes.h>

#include "clock.h"
#include "connection.h"
#include "firing.h"
#include "precache.h"
#include "saver.h"
#include "summary.h"
#include "text.h"
#include "units.h"

/* A program maps most of its code as it starts, so the looks begin often and then grow rare. */
#define FIRST_INTERVAL_USEC (125 * USEC_PER_MSEC)
#define LAST_INTERVAL_USEC (2 * USEC_PER_SEC)

static void on_change(const struct sinkd_change *change, void *userdata)
{
	struct kept *kept = userdata;

	if (change->type == SINKD_CHANGE_SNAPSHOT_KEPT)
		kept->due_usec = 0;
}

void kept_begin(struct kept *kept, struct sinkd_lease *lease, const struct options *options,
		struct outcome *outcome)
{
	*kept = (struct kept){
		.options = options, .outcome = outcome, .lease = lease, .interval_usec = FIRST_INTERVAL_USEC};
	outcome->snapshots = json_array();
	sinkd_lease_set_callback(lease, on_change, kept);
}

static int write_file(struct kept *kept, uint64_t number, const char *name, struct outcome *outcome,
		      struct sinkd_error *error)
{
	_cleanup_(saver_done) struct saver saver = {.outcome = outcome,
						    .output = {.fd = -1, .with_kcore = kept->options->kcore}};
	struct sinkd_reader *reader;

	int r = output_prepare(&saver.output, name, error);
	if (r >= 0)
		r = sinkd_lease_open_kept(kept->lease, number, &reader, error);
	if (r >= 0)
		r = saver_begin(&saver, reader, kept->options, error);
	if (r >= 0)
		r = sinkd_reader_set_nonblocking(reader, false, error);
	if (r >= 0)
		r = output_commit(&saver.output, error);
	if (r < 0)
		return r;

	while (!saver.ended)
		(void)saver_pump(&saver);
	saver_finish(&saver);
	outcome->output = name;
	return 0;
}

static void account(struct kept *kept, const struct sinkd_kept_snapshot *snapshot, const struct outcome *own)
{
	json_t *entry = json_from_firing(snapshot);

	(void)json_object_set_new(entry, "output", json_text(own->output));
	(void)json_object_set_new(entry, "completeness",
				  json_string(sinkd_completeness_name(own->totals.completeness)));
	(void)json_object_set_new(entry, "gap_counts", json_gap_counts(own->totals.gaps_by_cause));
	(void)json_array_append_new(kept->outcome->snapshots, entry);

	kept->totals.bytes += own->totals.bytes;
	kept->totals.chunks += own->totals.chunks;
	kept->totals.completeness = MAX(kept->totals.completeness, own->totals.completeness);
}

static void save(struct kept *kept, const struct sinkd_kept_snapshot *snapshot)
{
	_cleanup_(outcome_done) struct outcome own = {0};
	struct circumstances circumstances = {0};
	struct sinkd_error error;
	char name[PATH_MAX + UNITS_TEXT_MAX];

	(void)snprintf(name, sizeof(name), "%s.%" PRIu64, kept->options->output ?: "perf.data",
		       snapshot->number);
	say("snapshot %" PRIu64 ": %s", snapshot->number, DESCRIBE(firing, snapshot));
	if (write_file(kept, snapshot->number, name, &own, &error) < 0) {
		outcome_fail(kept->outcome, &error);
		return;
	}
	summary_print(&own, kept->options, &circumstances);
	account(kept, snapshot, &own);

	/*
	 * One that could not be saved whole stays in the daemon. So does one that an admin has only copied.
	 */
	if (own.error.kind != SINKD_ERROR_NONE && kept->outcome->error.kind == SINKD_ERROR_NONE)
		kept->outcome->error = own.error;
	if (own.error.kind == SINKD_ERROR_NONE && sinkd_lease_get_info(kept->lease)->uid == geteuid())
		(void)sinkd_lease_discard_kept(kept->lease, snapshot->number, NULL);
}

/* NULL if the lease cannot be asked. */
static struct sinkd_details *save_waiting(struct kept *kept, struct sinkd_error *error)
{
	struct sinkd_details *details;

	if (sinkd_lease_get_details(kept->lease, &details, error) < 0)
		return NULL;
	for (size_t i = 0; i < details->n_snapshots; i++)
		if (details->snapshots[i]->number > kept->last_number) {
			kept->last_number = details->snapshots[i]->number;
			save(kept, details->snapshots[i]);
		}
	return details;
}

void kept_tick(struct kept *kept)
{
	if (now_usec(CLOCK_MONOTONIC) < kept->due_usec)
		return;

	sinkd_details_free(save_waiting(kept, NULL));
	if (!kept->options->no_build_ids && !kept->options->no_build_id_cache)
		precache_binaries(kept->lease, true);
	kept->due_usec = now_usec(CLOCK_MONOTONIC) + kept->interval_usec;
	kept->interval_usec = MIN(2 * kept->interval_usec, LAST_INTERVAL_USEC);
}

static void mention_blind_spots(const struct sinkd_details *details)
{
	/* The other causes cost trace, but leave the triggers working. */
	static const enum sinkd_gap_cause blinding[] = {
		SINKD_GAP_PRIVILEGED_EXEC, SINKD_GAP_YIELDED,        SINKD_GAP_RECORDS_LOST,
		SINKD_GAP_WITHHELD,        SINKD_GAP_CAPTURE_FAILED, SINKD_GAP_LEFT_OUT,
		SINKD_GAP_LATE_TASK,       SINKD_GAP_RETARGETED,     SINKD_GAP_RESTART,
	};
	char causes[256] = "";

	if (details->missed > 0)
		say("%" PRIu64
		    " trigger%s missed: each keeps one snapshot a second, and only while there is room",
		    details->missed, details->missed == 1 ? " was" : "s were");
	FOREACH_ELEMENT(cause, blinding)
		if (details->gaps_by_cause[*cause] > 0)
			text_append_item(causes, sizeof(causes), sinkd_gap_cause_name(*cause));
	if (*causes)
		say("warning: a trigger may have gone unseen in the recorder's gaps: %s", causes);
}

static void conclude_alone(struct kept *kept, const struct sinkd_details *details)
{
	struct outcome *outcome = kept->outcome;
	bool watched = kept->options->syntax == SYNTAX_RECORD || kept->options->follow;

	kept->totals.ended = details != NULL;
	kept->totals.reason = watched ? sinkd_lease_get_info(kept->lease)->reason : SINKD_REASON_NONE;
	kept->totals.message = details && watched ? details->message : "";
	if (details && watched)
		kept->totals.gaps_by_cause[SINKD_GAP_CUT_SHORT] = details->gaps_by_cause[SINKD_GAP_CUT_SHORT];
	outcome_set_totals(outcome, &kept->totals);
	outcome->may_be_empty = watched;

	summary_print_ending(outcome, kept->options);
	if (details && kept->last_number == 0 && watched)
		say("no snapshot was kept");
	else if (details && kept->last_number == 0)
		say_error("no snapshot is waiting; without --kept, you get the trace as it is now");
}

void kept_end(struct kept *kept, bool alone)
{
	struct sinkd_error error;
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = save_waiting(kept, &error);

	if (details) {
		kept->outcome->missed = details->missed;
		mention_blind_spots(details);
	} else if (alone) {
		outcome_fail(kept->outcome, &error);
	}
	if (alone)
		conclude_alone(kept, details);
}
