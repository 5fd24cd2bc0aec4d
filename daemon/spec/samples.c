/* SPDX-License-Identifier: MIT */
/* The sampling events that may run beside the trace. */
#include "steps.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>

#define FREQUENCY_DEFAULT 4000
#define FREQUENCY_MAX 100000 /* where the kernel's perf_event_max_sample_rate starts */

static const char *const names[] = {"cpu-clock", "page-faults", "cycles"};

static const struct {
	uint32_t type;
	uint64_t config;
} events[ELEMENTSOF(names)] = {
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
};

static int resolve_sample(const struct request_sample *wanted, struct spec_sample *sample,
			  struct failure *failure)
{
	int index = resolve_name("sampling event", wanted->name ?: "", names, ELEMENTSOF(names), failure);
	if (index < 0)
		return index;

	(void)snprintf(sample->name, sizeof(sample->name), "%s", names[index]);
	sample->type = events[index].type;
	sample->config = events[index].config;
	sample->period = wanted->period;
	sample->frequency =
		wanted->period == 0 && wanted->frequency == 0 ? FREQUENCY_DEFAULT : wanted->frequency;
	sample->user = choice_or(wanted->user, true);
	sample->kernel = choice_or(wanted->kernel, false);

	if (sample->period != 0 && sample->frequency != 0)
		return fail(failure, -EINVAL, "%s takes a period or a frequency, not both", sample->name);
	if (sample->period > INT64_MAX)
		return fail(failure, -EINVAL, "the period of %s is at most %" PRId64, sample->name,
			    INT64_MAX);
	if (sample->frequency > FREQUENCY_MAX)
		return fail(failure, -EINVAL, "the frequency of %s is at most %d Hz", sample->name,
			    FREQUENCY_MAX);
	if (!sample->user && !sample->kernel)
		return fail(failure, -EINVAL,
			    "%s would sample nothing: choose user space, the kernel or both", sample->name);
	return 0;
}

int resolve_samples(const struct request *request, struct spec *spec, struct failure *failure)
{
	for (; spec->n_samples < request->n_samples; spec->n_samples++) {
		int r = resolve_sample(&request->samples[spec->n_samples], &spec->samples[spec->n_samples],
				       failure);
		if (r < 0)
			return r;
	}
	return 0;
}
