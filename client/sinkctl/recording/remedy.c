/* SPDX-License-Identifier: MIT */
#include "remedy.h"

#include <inttypes.h>

#include "request.h"
#include "text.h"
#include "units.h"

struct inquiry {
	struct sinkd_client *client;
	const struct options *options;
	const struct sinkd_lease_info *lease;
	const struct sinkd_details *details;
};

/* Asks the daemon whether it would grant the session with these changes. Its target may be gone, so we stand
 * in. */
static bool is_allowed(const struct inquiry *inquiry, enum sinkd_drain drain, uint64_t aux_size,
		       uint64_t log_size)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = sinkd_request_new();
	const struct options *options = inquiry->options;

	sinkd_request_set_process(request, 0);
	sinkd_request_set_cpus(request, inquiry->details->cpus);
	for (size_t i = 0; i < options->events.n_sinks; i++)
		sinkd_request_add_sink(request, options->events.sinks[i]);
	for (size_t i = 0; i < options->events.n_samples; i++)
		sinkd_request_add_sample(request, options->events.samples[i].name, 0, 0);
	sinkd_request_set_drain(request, drain);
	sinkd_request_set_aux_size(request, aux_size);
	sinkd_request_set_log_size(request, log_size);
	sinkd_request_set_flight_size(request, options->snapshots ? request_flight_size(options, aux_size)
								  : inquiry->details->flight_size);
	sinkd_request_set_interactive(request, false);
	return sinkd_check(inquiry->client, request, NULL) >= 0;
}

static bool has_fixed_sink(const struct inquiry *inquiry)
{
	_cleanup_(sinkd_status_freep) struct sinkd_status *status = NULL;

	if (sinkd_get_status(inquiry->client, &status, NULL) < 0)
		return false;
	for (size_t i = 0; i < status->n_sinks; i++) {
		const struct sinkd_sink_info *sink = status->sinks[i];

		for (size_t j = 0; j < inquiry->lease->n_sinks; j++)
			if (streq(sink->name, inquiry->lease->sinks[j]) &&
			    (streq(sink->kind, "etf") || streq(sink->kind, "etb")))
				return true;
	}
	return false;
}

void circumstances_inquire(struct circumstances *circumstances, struct sinkd_client *client,
			   struct sinkd_lease *lease, const struct options *options)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;

	if (sinkd_lease_get_details(lease, &details, NULL) < 0)
		return;
	circumstances->scope = details->scope;
	circumstances->drain = details->drain;
	circumstances->is_flight_recorder = details->flight_size > 0;
	(void)cpuset_parse(details->cpus, &circumstances->cpus);

	struct inquiry inquiry = {client, options, sinkd_lease_get_info(lease), details};
	circumstances->is_detached = inquiry.lease->detached;

	/* The calls below would start a daemon that has just been stopped. */
	if (inquiry.lease->reason == SINKD_REASON_SHUTDOWN)
		return;

	circumstances->has_fixed_sink = has_fixed_sink(&inquiry);
	circumstances->may_be_gapless =
		is_allowed(&inquiry, SINKD_DRAIN_GAPLESS, details->aux_size, details->log_size);
	circumstances->may_be_exact =
		is_allowed(&inquiry, SINKD_DRAIN_EXACT, details->aux_size, details->log_size);
	for (uint64_t factor = 2; factor <= 4; factor *= 2) {
		if (is_allowed(&inquiry, details->drain, factor * details->aux_size, details->log_size))
			circumstances->larger_buffer = factor * details->aux_size;
		if (is_allowed(&inquiry, details->drain, details->aux_size, factor * details->log_size))
			circumstances->larger_log = factor * details->log_size;
	}
}

struct remedies {
	const struct options *options;
	const struct circumstances *session;
	char *text;
};

#define offer(remedies, ...)                                                \
	do {                                                                \
		if (*(remedies)->text)                                      \
			text_append((remedies)->text, REMEDY_MAX, ", or "); \
		text_append((remedies)->text, REMEDY_MAX, __VA_ARGS__);     \
	} while (0)

/* Exact, and in one word, so that it can be pasted. */
static const char *spell_size(uint64_t bytes, char buffer[static UNITS_TEXT_MAX])
{
	bool in_mib = bytes % MIB == 0;

	(void)snprintf(buffer, UNITS_TEXT_MAX, "%" PRIu64 "%c", bytes / (in_mib ? MIB : KIB),
		       in_mib ? 'M' : 'K');
	return buffer;
}

#define SPELL_SIZE(bytes) spell_size(bytes, (char[UNITS_TEXT_MAX]){0})

static bool is_gapless(const struct circumstances *session)
{
	return session->drain == SINKD_DRAIN_GAPLESS || session->drain == SINKD_DRAIN_EXACT;
}

static void offer_gapless(const struct remedies *remedies)
{
	if (remedies->session->may_be_gapless && !is_gapless(remedies->session))
		offer(remedies, "use --drain=gapless");
}

static void offer_exact(const struct remedies *remedies)
{
	if (remedies->session->may_be_exact && remedies->session->drain != SINKD_DRAIN_EXACT)
		offer(remedies, "use --drain=exact");
}

static void offer_room(const struct remedies *remedies, bool buffer_helps)
{
	offer_gapless(remedies);
	if (remedies->session->drain == SINKD_DRAIN_OFF)
		offer(remedies, "leave out --drain=off");
	if (buffer_helps && remedies->session->larger_buffer > 0)
		offer(remedies, "use a larger buffer (-m,%s)", SPELL_SIZE(remedies->session->larger_buffer));
	if (remedies->options->filters.count == 0)
		offer(remedies, "trace less code with --filter");
}

static void offer_larger_log(const struct remedies *remedies)
{
	if (remedies->session->larger_log > 0)
		offer(remedies, "use --log-size %s", SPELL_SIZE(remedies->session->larger_log));
}

static void offer_one_cpu(const struct remedies *remedies)
{
	if (cpuset_count(&remedies->session->cpus) == 1)
		return;
	if (remedies->session->scope == SINKD_SCOPE_CPUS)
		offer(remedies, "trace one CPU, with -C");
	else if (remedies->session->scope == SINKD_SCOPE_CGROUP)
		offer(remedies, "keep its processes on one CPU, as systemd's CPUAffinity= does");
	else
		offer(remedies, "pin the target to one CPU with taskset");
}

static void offer_coverage(const struct remedies *remedies)
{
	const struct options *options = remedies->options;

	for (size_t i = 0; i < options->filters.count; i++)
		if (options->filters.items[i].kind == SINKD_FILTER_START &&
		    cpuset_count(&remedies->session->cpus) > 1) {
			offer(remedies,
			      "pin the target to one CPU with taskset, since a start filter holds on one CPU");
			return;
		}

	if (options->events.n_sinks > 0)
		offer(remedies, "leave out the sink %s", options->events.sinks[0]);
	if (options->cpus)
		offer(remedies, "add CPUs to -C");
	else if (options->events.n_sinks == 0 && options_name_task(options))
		offer(remedies, "name all the CPUs that the target will use with -C");
	else if (options->events.n_sinks == 0 && options_trace_command(options))
		offer(remedies,
		      "run sinkctl itself under taskset, with all the CPUs that the command will use");
	if (cpuset_count(&remedies->session->cpus) > 0)
		offer(remedies, "keep the target on CPU%s %s", plural(cpuset_count(&remedies->session->cpus)),
		      CPUSET_TEXT(&remedies->session->cpus));
}

static void offer_fewer_records(const struct remedies *remedies)
{
	const struct options *options = remedies->options;

	if (options->events.n_samples > 0)
		offer(remedies, "sample %s less often", options->events.samples[0].name);
	if (remedies->session->scope == SINKD_SCOPE_CPUS || remedies->session->scope == SINKD_SCOPE_CGROUP ||
	    remedies->session->scope == SINKD_SCOPE_PROCESSES)
		offer(remedies, "trace one process, with -p");
	else if (remedies->session->scope == SINKD_SCOPE_PROCESS && !options->per_thread)
		offer(remedies, "trace fewer tasks, with --per-thread");
}

static void offer_history(const struct remedies *remedies)
{
	if (remedies->options->snapshots) {
		offer(remedies, "take snapshots more often, or give -S a larger size");
	} else if (remedies->session->is_flight_recorder) {
		offer(remedies, "read sooner, or raise --flight");
	} else if (remedies->session->is_detached) {
		offer(remedies, "attach sooner");
		offer_larger_log(remedies);
	} else {
		offer(remedies, "attach sooner");
		if (remedies->session->scope != SINKD_SCOPE_UNKNOWN)
			offer(remedies, "begin the session with 'sinkctl acquire', which keeps its trace");
	}
}

static const char *remedy_for_ending(enum sinkd_reason ending)
{
	switch (ending) {
	case SINKD_REASON_EXPIRED:
		return "record in shorter runs, or have the limit raised in sinkd.json";
	case SINKD_REASON_RELEASED:
	case SINKD_REASON_OWNER_EXITED:
		return "record in a session of your own, or in one from 'sinkctl acquire'";
	case SINKD_REASON_FAILED:
		return "see 'journalctl -u sinkd'";
	default:
		return "";
	}
}

/* For the causes whose remedy does not depend on the session. */
static const char *const plain_remedies[] = {
	[SINKD_GAP_UNKNOWN] = "upgrade sinkctl",
	[SINKD_GAP_CONTENTION] = "stop the other perf or sysfs session, or run it through sinkctl",
	[SINKD_GAP_PRIVILEGED_EXEC] = "an administrator can follow that with a CPU-wide trace (-a)",
	[SINKD_GAP_YIELDED] = "use --priority normal",
	[SINKD_GAP_CPU_OFFLINE] = "keep the traced CPUs online",
	[SINKD_GAP_WITHHELD] = "an administrator can trace it",
	[SINKD_GAP_CAPTURE_FAILED] = "see 'journalctl -u sinkd'",
	[SINKD_GAP_CHILDREN_ALIVE] = "use --wait-children",
	[SINKD_GAP_SINK_PAUSE] = "", /* the hardware does that, whatever the options */
	[SINKD_GAP_LEFT_OUT] =
		"an administrator can trace other users' processes, unless another perf has them",
	[SINKD_GAP_LATE_TASK] = "", /* how the process came is not the recorder's to choose */
	[SINKD_GAP_RETARGETED] = "use -p with --children, which follows processes out of their cgroup",
	[SINKD_GAP_RESTART] = "see 'journalctl -u sinkd'",
};

const char *remedy_describe(enum sinkd_gap_cause cause, enum sinkd_reason ending,
			    const struct options *options, const struct circumstances *circumstances,
			    char buffer[static REMEDY_MAX])
{
	const struct remedies *remedies = &(struct remedies){options, circumstances, buffer};

	buffer[0] = '\0';
	switch (cause) {
	case SINKD_GAP_SINK_WRAP:
	case SINKD_GAP_RING_FULL:
		offer_room(remedies, cause == SINKD_GAP_RING_FULL || !circumstances->has_fixed_sink);
		break;
	case SINKD_GAP_SLOW_READER:
		offer(remedies, "write to a faster place");
		offer_larger_log(remedies);
		break;
	case SINKD_GAP_DRAIN_WINDOW:
		offer_gapless(remedies);
		if (is_gapless(circumstances))
			offer_one_cpu(remedies);
		break;
	case SINKD_GAP_SINK_RACE:
		offer_exact(remedies);
		offer_one_cpu(remedies);
		break;
	case SINKD_GAP_UNTRACED_CPU:
		offer_coverage(remedies);
		break;
	case SINKD_GAP_RECORDS_LOST:
		offer_fewer_records(remedies);
		break;
	case SINKD_GAP_LATE_READER:
		offer_history(remedies);
		break;
	case SINKD_GAP_CUT_SHORT:
		return remedy_for_ending(ending);
	default:
		return plain_remedies[cause < ELEMENTSOF(plain_remedies) ? cause : SINKD_GAP_UNKNOWN];
	}
	return buffer;
}
