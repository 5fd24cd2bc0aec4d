/* SPDX-License-Identifier: MIT */
#include "libperf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <internal/evsel.h>
#include <internal/mmap.h>
#include <internal/xyarray.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/event.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>

static int open_on(struct perf_evsel *event, pid_t tid, unsigned cpu)
{
	char list[16];

	(void)snprintf(list, sizeof(list), "%u", cpu);
	struct perf_cpu_map *cpus = perf_cpu_map__new(list);
	struct perf_thread_map *threads = perf_thread_map__new_array(1, &tid);
	int r = cpus && threads ? perf_evsel__open(event, cpus, threads) : -ENOMEM;

	perf_thread_map__put(threads);
	perf_cpu_map__put(cpus);
	return r;
}

int libperf_open(const struct perf_event_attr *attr, pid_t tid, unsigned cpu, struct perf_evsel **ret)
{
	struct perf_event_attr whole = {0};

	if (attr->size > sizeof(whole))
		return -E2BIG;
	memcpy(&whole, attr, attr->size);

	struct perf_evsel *event = perf_evsel__new(&whole);
	if (!event)
		return -ENOMEM;
	int r = open_on(event, tid, cpu);
	if (r < 0) {
		libperf_close(event);
		return r;
	}
	*ret = event;
	return 0;
}

int libperf_fd(const struct perf_evsel *event)
{
	return *(const int *)xyarray__entry(event->fd, 0, 0);
}

void libperf_close(struct perf_evsel *event)
{
	perf_evsel__close(event);
	perf_evsel__delete(event);
}

int libperf_map(struct perf_evsel *event, size_t size, struct perf_mmap **ret)
{
	struct perf_mmap_param param = {.prot = PROT_READ | PROT_WRITE, .mask = (int)(size - 1)};
	struct perf_mmap *map = calloc(1, sizeof(*map));

	if (!map)
		return -ENOMEM;
	libperf_init(NULL); /* learns the page size */
	perf_mmap__init(map, NULL, false, NULL);
	if (perf_mmap__mmap(map, &param, libperf_fd(event), (struct perf_cpu){-1}) < 0) {
		int r = -errno;

		free(map);
		return r;
	}
	/* With a single reference, libperf would unmap the ring as soon as it is empty. */
	refcount_set(&map->refcnt, 2);
	*ret = map;
	return 0;
}

struct perf_event_mmap_page *libperf_control_page(const struct perf_mmap *map)
{
	return map->base;
}

void libperf_unmap(struct perf_mmap *map)
{
	perf_mmap__munmap(map);
	free(map);
}

void libperf_read_begin(struct perf_mmap *map)
{
	(void)perf_mmap__read_init(map);
}

const struct perf_event_header *libperf_read(struct perf_mmap *map)
{
	const union perf_event *event = perf_mmap__read_event(map);

	return event ? &event->header : NULL;
}

void libperf_read_end(struct perf_mmap *map)
{
	perf_mmap__consume(map);
	perf_mmap__read_done(map);
}
