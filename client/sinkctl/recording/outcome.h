/* SPDX-License-Identifier: MIT */
/* How a recording went: the facts behind the exit status, the closing summary and --summary. */
#pragma once

#include <jansson.h>

#include "message.h"
#include "options.h"

#define OUTCOME_GAPS_MAX 1000

struct outcome {
	struct sinkd_error error; /* the first one; SINKD_ERROR_NONE if there was none */
	int interrupted_by;       /* a signal that ended the wait for a lease, or for the command */
	uint64_t lease_id;

	bool command_ran;
	bool command_ended;
	bool command_dismissed; /* it was ended along with the recording, so its status says nothing */
	int command_status;     /* as a shell reports it */

	bool recorded; /* there is an output, and the rest applies */
	const char *output;
	struct sinkd_totals totals; /* without their message and warning, which are NULL */
	char end_message[FAILURE_MESSAGE_MAX];
	bool cut_short;
	bool snapshots_missed; /* -S, but none was asked for */
	json_t *gaps;          /* the first OUTCOME_GAPS_MAX */
	char gap_examples[SINKD_GAP_CAUSE_SLOTS][256];

	json_t *snapshots; /* those that triggers kept and that were saved; NULL if none were asked for */
	uint64_t missed;
	bool may_be_empty; /* it only waited for triggers, and it is no failure if none fired */
};

void outcome_done(struct outcome *outcome);

/* Prints the error, and keeps it if it is the first. */
void outcome_fail(struct outcome *outcome, const struct sinkd_error *error);

void outcome_add_gap(struct outcome *outcome, const struct sinkd_gap *gap);
void outcome_set_totals(struct outcome *outcome, const struct sinkd_totals *totals);

int outcome_exit_status(const struct outcome *outcome, const struct options *options);

/* Opens and empties the --summary file, so that a bad path is found early and no old summary survives. */
int outcome_open_summary(const struct options *options, int *ret_fd, struct sinkd_error *error);

/* Writes the summary file, unless the fd is -1, and yields the exit status. */
int outcome_conclude(const struct outcome *outcome, const struct options *options, int summary_fd);
