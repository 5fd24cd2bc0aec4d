/* SPDX-License-Identifier: MIT */
#include "summary.h"

#include <inttypes.h>

#include "text.h"
#include "units.h"

/* For a gap that came without words of its own. */
static const char *const meanings[] = {
	[SINKD_GAP_UNKNOWN] = "of a kind that this sinkctl does not know",
	[SINKD_GAP_SINK_WRAP] = "the sink filled up between drains",
	[SINKD_GAP_RING_FULL] = "the trace buffer had no room",
	[SINKD_GAP_SLOW_READER] = "the output did not keep up",
	[SINKD_GAP_DRAIN_WINDOW] = "the target ran while the sink was being drained",
	[SINKD_GAP_CONTENTION] = "someone outside sinkd had the sink",
	[SINKD_GAP_UNTRACED_CPU] =
		"the target ran on a CPU that the lease, or a start filter, does not cover",
	[SINKD_GAP_PRIVILEGED_EXEC] = "a task ran a setuid or unreadable program",
	[SINKD_GAP_YIELDED] = "the background lease stepped aside for another",
	[SINKD_GAP_CPU_OFFLINE] = "a traced CPU was offline",
	[SINKD_GAP_SINK_RACE] = "tasks on several CPUs used one sink at once",
	[SINKD_GAP_RECORDS_LOST] = "side-band records or samples were dropped",
	[SINKD_GAP_LATE_READER] = "older trace had already left the log",
	[SINKD_GAP_WITHHELD] = "the target gained privileges or turned non-dumpable",
	[SINKD_GAP_CAPTURE_FAILED] = "the capture itself failed",
	[SINKD_GAP_CUT_SHORT] = "the recording ended before its target did",
	[SINKD_GAP_CHILDREN_ALIVE] = "the target exited while its traced children were still alive",
	[SINKD_GAP_SINK_PAUSE] = "the TRBE paused, for a few instructions each time",
	[SINKD_GAP_LEFT_OUT] = "a process of the target could not be traced",
	[SINKD_GAP_LATE_TASK] = "a process came into the target, and ran before it was traced",
	[SINKD_GAP_RETARGETED] = "tracing paused to let go of a process that had left the target",
	[SINKD_GAP_RESTART] = "sinkd was restarted, upgraded, or crashed",
};

static void print_gaps(const struct outcome *outcome, const struct options *options,
		       const struct circumstances *circumstances)
{
	for (enum sinkd_gap_cause cause = 0; cause < SINKD_GAP_CAUSE_SLOTS; cause++) {
		uint64_t count = outcome->totals.gaps_by_cause[cause];
		const char *example = outcome->gap_examples[cause];
		char buffer[REMEDY_MAX];

		if (count == 0)
			continue;
		say("  %s (%" PRIu64 "): %s", sinkd_gap_cause_name(cause), count,
		    *example ? example : meanings[cause < ELEMENTSOF(meanings) ? cause : SINKD_GAP_UNKNOWN]);

		const char *remedy =
			remedy_describe(cause, outcome->totals.reason, options, circumstances, buffer);
		if (*remedy)
			say("    remedy: %s", remedy);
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
	if (outcome->cut_short && outcome->totals.gaps <= 1)
		return "the recording was cut short before its first trace";
	if (options_start_late(options) && outcome->totals.windows == 0)
		return "tracing was never enabled; check -D and --control";
	if (outcome->totals.gaps > 0)
		return "the lines above say why";
	if (options->from_now)
		return "--now skips the trace captured so far, and no more came";
	if (options->syntax == SYNTAX_CONVERT)
		return "the input holds none";
	if (options->syntax != SYNTAX_RECORD && outcome->totals.windows == 0)
		return "the session has not traced; 'sinkctl start' turns its tracing on";
	if (options->filters.count > 0)
		return "no code that matches the filter ran";
	if (options->delay.given || options->control.kind != CONTROL_NONE)
		return "the target did not run while tracing was enabled";
	if (options_trace_command(options) && outcome->totals.reason == SINKD_REASON_TARGET_EXITED)
		return "the command ran, but the hardware gave no trace of it; 'sinkctl doctor' tests each sink";
	return "the target did not run while it was traced; if it should have, 'sinkctl doctor' tests each sink";
}

void summary_print_ending(const struct outcome *outcome, const struct options *options)
{
	enum sinkd_reason reason = outcome->totals.reason;
	bool is_own = options->syntax == SYNTAX_RECORD && !options->share;

	if (outcome->cut_short && outcome->totals.ended)
		say_error("the recording was cut short (%s)%s%s", sinkd_reason_name(reason),
			  *outcome->end_message ? ": " : "", outcome->end_message);
	else if (reason == SINKD_REASON_EXPIRED && is_own)
		say("stopped after %s, as --duration asked", DURATION_TEXT(options->duration_usec));
	else if (reason == SINKD_REASON_BUDGET && is_own)
		say("stopped after %s of trace, as --max-size asked", SIZE_TEXT(options->max_size));
	else if (reason == SINKD_REASON_EXPIRED || reason == SINKD_REASON_BUDGET)
		say("the session has ended, at its %s",
		    reason == SINKD_REASON_EXPIRED ? "--duration" : "--max-size");
}

void summary_print(const struct outcome *outcome, const struct options *options,
		   const struct circumstances *circumstances)
{
	const struct sinkd_totals *totals = &outcome->totals;
	char completeness[64] = "";

	summary_print_ending(outcome, options);
	describe_completeness(totals, completeness, sizeof(completeness));
	if (totals->bytes > 0 || totals->gaps > 0)
		say("wrote %s of trace to %s: %s", SIZE_TEXT(totals->bytes), outcome->output, completeness);
	print_gaps(outcome, options, circumstances);

	if (totals->pid_namespace)
		say("warning: the target is in a PID namespace, where perf may decode little or mix threads up");
	if (totals->anonymous_mappings > 0)
		say("warning: the target has anonymous executable memory, as from a JIT, which perf cannot decode");

	if (outcome->error.kind != SINKD_ERROR_NONE)
		return;
	if (totals->bytes == 0 && !outcome->may_be_empty)
		say_error("no trace was captured: %s", why_empty(outcome, options));
	else if (options->fail_on_gap && totals->completeness != SINKD_COMPLETE)
		say_error("the trace is not complete (%s), and --fail-on-gap was given", completeness);
}
