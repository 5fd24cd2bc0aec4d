/* SPDX-License-Identifier: MIT */
#include "verbose.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "connection.h"
#include "describe.h"
#include "units.h"

void verbose_print_lease(struct sinkd_lease *lease)
{
	_cleanup_(sinkd_details_freep) struct sinkd_details *details = NULL;
	const struct sinkd_lease_info *info = sinkd_lease_get_info(lease);

	say("%s, on %s", DESCRIBE(lease, info), DESCRIBE(sinks, info));
	if (sinkd_lease_get_details(lease, &details, NULL) >= 0)
		say("CPUs %s, each with a trace buffer of %s; --drain=%s; a log of %s", details->cpus,
		    SIZE_TEXT(details->aux_size), sinkd_drain_name(details->drain),
		    SIZE_TEXT(details->log_size));
}

static void print_event(const struct sinkd_event *event, unsigned verbosity)
{
	struct perf_event_attr attr = {0};

	memcpy(&attr, event->attr, MIN(event->attr_size, sizeof(attr)));
	say("opened %s in %s, %zu time%s", event->name,
	    attr.exclude_kernel ? "user space"
	    : attr.exclude_user ? "the kernel"
				: "user space and the kernel",
	    event->n_ids, plural(event->n_ids));
	if (verbosity >= 2)
		say("  type %" PRIu32
		    ", config %#llx, config1 %#llx, config2 %#llx, %s %llu, sample_type %#llx%s%s%s",
		    attr.type, attr.config, attr.config1, attr.config2,
		    attr.freq ? "sample_freq" : "sample_period", attr.sample_period, attr.sample_type,
		    attr.inherit ? ", inherit" : "", attr.enable_on_exec ? ", enable_on_exec" : "",
		    attr.context_switch ? ", context_switch" : "");
}

static void print_tracer(const struct sinkd_tracer *tracer)
{
	say("CPU %" PRIu32 ": %s to %s, TRCCONFIGR %#" PRIx32 ", TRCIDR0 %#" PRIx32 ", TRCIDR1 %#" PRIx32
	    ", TRCIDR2 %#" PRIx32 ", TRCAUTHSTATUS %#" PRIx32,
	    tracer->cpu, tracer->kind == SINKD_TRACER_ETE ? "ETE" : "ETMv4", tracer->sink, tracer->trcconfigr,
	    tracer->trcidr0, tracer->trcidr1, tracer->trcidr2, tracer->trcauthstatus);
}

void verbose_print_segment(const struct sinkd_segment *segment, unsigned verbosity)
{
	for (size_t i = 0; verbosity >= 1 && i < segment->n_events; i++)
		print_event(segment->events[i], verbosity);
	for (size_t i = 0; verbosity >= 2 && i < segment->n_tracers; i++)
		print_tracer(segment->tracers[i]);
}
