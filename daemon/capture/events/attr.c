/* SPDX-License-Identifier: MIT */
#include "attr.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "text.h"

#define CONFIG3_WORD (PERF_ATTR_SIZE_VER7 / sizeof(uint64_t))
#define REGISTER_LINK 30
#define REGISTER_STACK 31

bool role_is_used(const struct spec *spec, enum role role)
{
	if (role == ROLE_CRASH)
		return spec_has_trigger(spec, SINKD_TRIGGER_CRASH);
	return role < ROLE_SAMPLE + spec->n_samples || role == ROLE_TRACE;
}

static void set_levels(struct perf_event_attr *attr, bool user, bool kernel)
{
	/* Never set both exclusions: the driver would then trace the kernel. */
	attr->exclude_kernel = !kernel;
	attr->exclude_user = kernel && !user;
}

/*
 * A TRBE pauses at every watermark, and at the ring's end in any case. A watermark of the whole ring leaves
 * only the latter, but then only the drain timer brings trace out in time.
 */
static uint32_t aux_watermark(const struct spec *spec, const struct spec_route *route)
{
	if (!route || route->kind != DEVICE_TRBE)
		return (uint32_t)(spec->aux_size / 4);
	return (uint32_t)(spec->drain == DRAIN_OFF ? spec->aux_size / 2 : spec->aux_size);
}

static void make_trace(union attr *attr, const struct spec *spec, const struct spec_route *route)
{
	attr->perf.type = spec->pmu_type;
	attr->perf.config = spec->config[0];
	attr->perf.config1 = spec->config[1];
	attr->perf.config2 = spec->config[2] | (route ? route->sink_id : 0);
	attr->perf.aux_watermark = aux_watermark(spec, route);
	set_levels(&attr->perf, spec->user, spec->kernel);

	attr->words[CONFIG3_WORD] = spec->config[3];
	if (spec->config[3] != 0)
		attr->perf.size = sizeof(attr->words);
}

static void make_tracking(struct perf_event_attr *attr)
{
	attr->enable_on_exec = false;
	attr->mmap = attr->mmap2 = attr->build_id = true;
	attr->comm = attr->comm_exec = true;
	attr->task = attr->namespaces = true;
}

static void make_sample(struct perf_event_attr *attr, const struct spec_sample *sample)
{
	attr->type = sample->type;
	attr->config = sample->config;
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->freq = sample->frequency != 0;
	attr->sample_period = attr->freq ? sample->frequency : sample->period;
	set_levels(attr, sample->user, sample->kernel);
}

/* A tracepoint is in the kernel, so it cannot exclude that. Its samples never leave the worker. */
static void make_crash(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->sample_type |= PERF_SAMPLE_RAW;
	attr->exclude_kernel = false;
}

union attr attr_build(const struct spec *spec, enum role role, const struct spec_route *route)
{
	union attr attr = {.words = {0}};

	attr.perf.size = PERF_ATTR_SIZE_VER7;
	attr.perf.type = PERF_TYPE_SOFTWARE;
	attr.perf.config = PERF_COUNT_SW_DUMMY;
	attr.perf.sample_period = 1;
	attr.perf.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
				PERF_SAMPLE_IDENTIFIER;
	attr.perf.sample_id_all = true;
	attr.perf.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	attr.perf.disabled = true;
	attr.perf.inherit = spec->inherit && spec->scope != SCOPE_CPUS;
	attr.perf.enable_on_exec = spec->on_exec;
	attr.perf.exclude_kernel = attr.perf.exclude_hv = true;

	attr.perf.watermark = true;
	attr.perf.wakeup_watermark = (uint32_t)(spec->data_size / 4);

	if (role == ROLE_TRACE)
		make_trace(&attr, spec, route);
	else if (role == ROLE_TRACKING)
		make_tracking(&attr.perf);
	else if (role == ROLE_SWITCHES)
		attr.perf.context_switch = true;
	else if (role == ROLE_CRASH)
		make_crash(&attr.perf);
	else
		make_sample(&attr.perf, &spec->samples[role - ROLE_SAMPLE]);
	return attr;
}

union attr attr_build_breakpoint(const struct spec *spec, uint64_t address)
{
	union attr attr = attr_build(spec, ROLE_SWITCHES, NULL);

	attr.perf.type = PERF_TYPE_BREAKPOINT;
	attr.perf.config = 0;
	attr.perf.context_switch = attr.perf.enable_on_exec = false;
	attr.perf.remove_on_exec = true; /* the address means nothing in another program */
	attr.perf.bp_type = HW_BREAKPOINT_X;
	attr.perf.bp_addr = address;
	attr.perf.bp_len = HW_BREAKPOINT_LEN_4;
	attr.perf.sample_type |= PERF_SAMPLE_REGS_USER;
	attr.perf.sample_regs_user = UINT64_C(1) << REGISTER_LINK | UINT64_C(1) << REGISTER_STACK;
	return attr;
}

/* It has no trace options, so that it asks for no timestamps either. Its sink is that of the ring. */
union attr attr_build_anchor(const struct spec *spec)
{
	union attr attr = attr_build(spec, ROLE_SWITCHES, NULL);

	attr.perf.type = spec->pmu_type;
	attr.perf.config = 0;
	attr.perf.inherit = attr.perf.enable_on_exec = false;
	return attr;
}

void attr_format_filters(const struct spec *spec, int first_fd, char buffer[static FILTER_TEXT_MAX])
{
	buffer[0] = '\0';
	for (size_t i = 0; i < spec->n_filters; i++) {
		const struct spec_filter *filter = &spec->filters[i];

		text_append(buffer, FILTER_TEXT_MAX, "%s%s 0x%" PRIx64, i > 0 ? "," : "",
			    filter_kind_name(filter->kind), filter->offset);
		if (filter->kind == FILTER_RANGE)
			text_append(buffer, FILTER_TEXT_MAX, "/0x%" PRIx64, filter->size);
		if (filter->has_file)
			text_append(buffer, FILTER_TEXT_MAX, "@/proc/self/fd/%d", first_fd + (int)i);
	}
}
