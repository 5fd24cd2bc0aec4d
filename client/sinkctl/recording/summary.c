/* SPDX-License-Identifier: MIT */
#include "summary.h"

#include <inttypes.h>

#include "text.h"
#include "units.h"

struct gap_advice {
	const char *meaning;
	const char *remedy;
	const char *remedy_if_gapless; /* where the usual one is to turn that on */
};

static const struct gap_advice advice[] = {
	[SINKD_GAP_UNKNOWN] = {.meaning = "of a kind that this sinkctl does not know",
			       .remedy = "upgrade sinkctl"},
	[SINKD_GAP_SINK_WRAP] = {.meaning = "the sink filled up between drains",
				 .remedy = "use --drain=gapless, a larger buffer (-m,16M) or --filter",
				 .remedy_if_gapless = "use a larger buffer (-m,16M) or --filter"},
	[SINKD_GAP_RING_FULL] = {.meaning = "the trace buffer had no room",
				 .remedy = "use a larger buffer (-m,16M) or --drain=gapless",
				 .remedy_if_gapless = "use a larger buffer (-m,16M)"},
	[SINKD_GAP_SLOW_READER] = {.meaning = "the output did not keep up",
				   .remedy = "write to a faster place, or raise --log-size"},
	[SINKD_GAP_DRAIN_WINDOW] = {.meaning = "the target ran while the sink was being drained",
				    .remedy = "use --drain=gapless",
				    .remedy_if_gapless = "pin the target to one CPU with taskset"},
	[SINKD_GAP_CONTENTION] = {.meaning = "someone outside sinkd had the sink",
				  .remedy =
					  "stop the other perf or sysfs session, or run it through sinkctl"},
	[SINKD_GAP_UNTRACED_CPU] =
		{.meaning = "the target ran on a CPU that the lease, or a start filter, does not cover",
		 .remedy = "leave out --sink and -C, or pin the target with taskset"},
	[SINKD_GAP_PRIVILEGED_EXEC] = {.meaning = "a task ran a setuid or unreadable program",
				       .remedy = "only a CPU-wide trace (-a) can follow that"},
	[SINKD_GAP_YIELDED] = {.meaning = "the background lease stepped aside for another",
			       .remedy = "use --priority normal"},
	[SINKD_GAP_CPU_OFFLINE] = {.meaning = "a traced CPU was offline",
				   .remedy = "keep the CPUs online, or leave that one out of -C"},
	[SINKD_GAP_SINK_RACE] = {.meaning = "tasks on several CPUs used one sink at once",
				 .remedy = "pin the target to one CPU with taskset"},
	[SINKD_GAP_RECORDS_LOST] = {.meaning = "side-band records or samples were dropped",
				    .remedy = "sample less often, or trace fewer tasks"},
	[SINKD_GAP_LATE_READER] = {.meaning = "older trace had already left the log",
				   .remedy = "read sooner, or raise --log-size or --flight"},
	[SINKD_GAP_WITHHELD] = {.meaning = "the target gained privileges or turned non-dumpable",
				.remedy = "an administrator can trace it"},
	[SINKD_GAP_CAPTURE_FAILED] = {.meaning = "the capture itself failed",
				      .remedy = "see 'journalctl -u sinkd'"},
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_gaps(const struct outcome *outcome, const struct options *options)
{
	for (unsigned cause = 0; cause < SINKD_GAP_CAUSE_SLOTS; cause++) {
		const struct gap_advice *entry =
			&advice[cause < ELEMENTSOF(advice) ? cause : SINKD_GAP_UNKNOWN];
		bool gapless = options->drain == SINKD_DRAIN_GAPLESS && entry->remedy_if_gapless;
		uint64_t count = outcome->totals.gaps_by_cause[cause];
		const char *example = outcome->gap_examples[cause];

		if (count == 0)
			continue;
		say("  %s (%" PRIu64 "): %s", sinkd_gap_cause_name((enum sinkd_gap_cause)cause), count,
		    *example ? example : entry->meaning);
		say("    remedy: %s", gapless ? entry->remedy_if_gapless : entry->remedy);
	}
}

static void describe_completeness(const struct sinkd_totals *totals, char *text, size_t size)
{
	if (totals->completeness == SINKD_COMPLETE) {
		text_append(text, size, "complete");
		return;
	}
	if (totals->gaps == 0) {
		text_append(text, size, "%s",
			    totals->ended ? sinkd_completeness_name(totals->completeness) : "cut short");
		return;
	}
	text_append(text, size, "%" PRIu64 " %sgap%s", totals->gaps,
		    totals->completeness == SINKD_POSSIBLE_GAPS ? "possible " : "", plural(totals->gaps));
	if (!totals->ended)
		text_append(text, size, ", and cut short");
}

static const char *why_empty(const struct outcome *outcome, const struct options *options)
{
	if (outcome->snapshots_missed)
		return "no snapshot was taken; send SIGUSR2, or use -Se for one at the end";
	if (options_start_late(options) && outcome->totals.windows == 0)
		return "tracing was never enabled; check -D and --control";
	if (outcome->totals.gaps > 0 || outcome->cut_short)
		return "the lines above say why";
	if (options->from_now)
		return "--now skips the trace captured so far, and no more came";
	if (options->filters.count > 0)
		return "no code that matches the filter ran";
	return "the target did not run while it was traced; if it should have, try 'sinkctl doctor'";
}

static void print_ending(const struct outcome *outcome)
{
	enum sinkd_reason reason = outcome->totals.reason;
	const char *separator = *outcome->end_message ? ": " : "";

	if (outcome->cut_short && outcome->totals.ended)
		say_error("the recording was cut short (%s)%s%s", sinkd_reason_name(reason), separator,
			  outcome->end_message);
	else if (reason == SINKD_REASON_EXPIRED || reason == SINKD_REASON_BUDGET)
		say("the lease reached its limit (%s)%s%s", sinkd_reason_name(reason), separator,
		    outcome->end_message);
}

void summary_print(const struct outcome *outcome, const struct options *options)
{
	const struct sinkd_totals *totals = &outcome->totals;
	char completeness[64] = "";

	print_ending(outcome);
	describe_completeness(totals, completeness, sizeof(completeness));
	if (totals->bytes > 0 || totals->gaps > 0)
		say("wrote %s of trace to %s: %s", SIZE_TEXT(totals->bytes), outcome->output, completeness);
	print_gaps(outcome, options);

	if (totals->pid_namespace)
		say("warning: the target is in a PID namespace, where perf may decode little or mix threads up");
	if (totals->anonymous_mappings > 0)
		say("warning: the target has anonymous executable memory, as from a JIT, which perf cannot decode");

	if (outcome->error.kind != SINKD_ERROR_NONE)
		return;
	if (totals->bytes == 0)
		say_error("no trace was captured: %s", why_empty(outcome, options));
	else if (options->fail_on_gap && totals->completeness != SINKD_COMPLETE)
		say_error("the trace is not complete (%s), and --fail-on-gap was given", completeness);
}
