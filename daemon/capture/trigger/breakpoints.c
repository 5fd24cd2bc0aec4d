/* SPDX-License-Identifier: MIT */
#include "breakpoints.h"

#include <sys/ioctl.h>

#include "array.h"
#include "progress.h"

/* Any address in user space will do for a breakpoint that is never enabled. */
#define UNUSED_ADDRESS 4096

_Static_assert(RETURN_SITES == 2, "the site to replace is taken to be the one that is not the newest");

/*
 * A loop over thousands of threads takes only a few steps in each one's breakpoints, so the count is shared.
 */
static void count_step(void)
{
	static size_t n_steps;

	report_progress(n_steps++);
}

static int open_handle(struct buffer *handles, const struct spec *spec, pid_t tid, unsigned cpu,
		       uint64_t address)
{
	union attr attr = attr_build_breakpoint(spec, address);
	struct perf_evsel *handle;

	int r = libperf_open(&attr.perf, tid, cpu, &handle);
	if (r < 0)
		return r;
	array_append_pointer(handles, handle);
	if (handles->error < 0)
		libperf_close(handle);
	return handles->error < 0 ? handles->error : libperf_fd(handle);
}

static void close_handles(struct buffer *handles)
{
	for (size_t i = 0; i < ARRAY_COUNT(struct perf_evsel *, handles); i++)
		libperf_close(ARRAY_ITEMS(struct perf_evsel *, handles)[i]);
	buffer_done(handles);
}

static int open_on_cpu(struct breakpoints *breakpoints, const struct ring *ring)
{
	for (size_t i = 0; i < breakpoints->per_cpu; i++) {
		int fd = open_handle(&breakpoints->handles, breakpoints->events->spec, breakpoints->tid,
				     ring->cpu, breakpoints->entry);
		if (fd < 0)
			return fd;
		if (ioctl(fd, PERF_EVENT_IOC_ID, &breakpoints->last_id) < 0 ||
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, libperf_fd(ring_events(ring)[0].handle)) < 0)
			return negative_errno();
		breakpoints->first_id = breakpoints->first_id ?: breakpoints->last_id;
	}
	return 0;
}

DEFINE_CLEANUP(struct breakpoints *, breakpoints_unref)

int breakpoints_open(struct breakpoints_list *list, const struct events *events, pid_t tid, uint64_t entry,
		     bool with_returns, struct breakpoints **ret)
{
	_cleanup_(breakpoints_unrefp) struct breakpoints *breakpoints = malloc(sizeof(*breakpoints));
	if (!breakpoints)
		return -ENOMEM;
	*breakpoints = (struct breakpoints){
		.references = 1,
		.events = events,
		.tid = tid,
		.entry = entry,
		.per_cpu = with_returns ? 1 + RETURN_SITES : 1,
	};
	LIST_INSERT_HEAD(list, breakpoints, link);
	count_step();

	CPUSET_FOREACH(cpu, &events->cpus) {
		int r = events->rings[cpu].records ? open_on_cpu(breakpoints, &events->rings[cpu]) : 0;
		if (r < 0)
			return r;
	}
	breakpoints->opened_at = now_nsec(CLOCK_MONOTONIC);
	*ret = TAKE_PTR(breakpoints);
	return 0;
}

struct breakpoints *breakpoints_ref(struct breakpoints *breakpoints)
{
	if (breakpoints)
		breakpoints->references++;
	return breakpoints;
}

struct breakpoints *breakpoints_unref(struct breakpoints *breakpoints)
{
	while (breakpoints && --breakpoints->references == 0) {
		struct breakpoints *inherited = breakpoints->inherited;

		count_step();
		LIST_REMOVE(breakpoints, link);
		close_handles(&breakpoints->handles);
		free(breakpoints);
		breakpoints = inherited;
	}
	return NULL;
}

const struct breakpoints *breakpoints_find_event(const struct breakpoints *breakpoints, uint64_t id)
{
	while (breakpoints && (id < breakpoints->first_id || id > breakpoints->last_id))
		breakpoints = breakpoints->inherited;
	return breakpoints;
}

void breakpoints_want_return(struct breakpoints *breakpoints, uint64_t address)
{
	if (address == 0 || breakpoints->returns[breakpoints->newest_return].wanted == address)
		return;
	breakpoints->newest_return = 1 - breakpoints->newest_return;
	breakpoints->returns[breakpoints->newest_return].wanted = address;
}

/*
 * Moves one of each CPU's breakpoints, with all the copies that tasks have inherited, and turns it on or off.
 */
static int modify(const struct breakpoints *breakpoints, size_t index, uint64_t address, bool enabled)
{
	union attr attr = attr_build_breakpoint(breakpoints->events->spec, address);

	attr.perf.disabled = !enabled;
	for (size_t i = index; i < ARRAY_COUNT(struct perf_evsel *, &breakpoints->handles);
	     i += breakpoints->per_cpu)
		if (ioctl(libperf_fd(ARRAY_ITEMS(struct perf_evsel *, &breakpoints->handles)[i]),
			  PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr) < 0)
			return negative_errno();
	return 0;
}

int breakpoints_apply(struct breakpoints *breakpoints, bool enabled)
{
	bool switched = enabled != breakpoints->enabled;
	int r = 0;

	for (size_t i = 0; i < RETURN_SITES; i++) {
		struct return_site *site = &breakpoints->returns[i];

		if (site->wanted != 0 && (switched || site->wanted != site->set))
			r = modify(breakpoints, 1 + i, site->wanted, enabled) ?: r;
		site->set = site->wanted;
	}
	breakpoints->enabled = enabled;
	if (switched)
		count_step();
	return switched ? modify(breakpoints, 0, breakpoints->entry, enabled) ?: r : r;
}

int breakpoints_check(const struct events *events, struct failure *failure)
{
	_cleanup_(close_handles) struct buffer handles = {0};
	const struct spec *spec = events->spec;
	unsigned needed = 0;

	for (size_t i = 0; i < spec->n_triggers; i++)
		if (spec->triggers[i].kind != SINKD_TRIGGER_CRASH)
			needed += spec->triggers[i].kind == SINKD_TRIGGER_SLOW ? 1 + RETURN_SITES : 1;
	for (unsigned n = 0; n < needed; n++) {
		int r = open_handle(&handles, spec, gettid(), cpuset_next(&events->covered, 0),
				    UNUSED_ADDRESS);
		if (r == -ENOSPC)
			return fail(
				failure, -EOPNOTSUPP,
				"these triggers need %u hardware breakpoints, and the CPU has %u free; 'call' "
				"takes 1 and 'slow' takes %d, so give fewer",
				needed, n, 1 + RETURN_SITES);
		if (r < 0)
			return fail(failure, -EOPNOTSUPP,
				    "the kernel refuses a hardware breakpoint (%s); 'call' and 'slow' need "
				    "Linux 5.13 with CONFIG_HAVE_HW_BREAKPOINT",
				    strerror(-r));
	}
	return 0;
}
