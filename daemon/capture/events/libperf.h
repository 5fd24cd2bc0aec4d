/* SPDX-License-Identifier: MIT */
/* The one place that knows libperf, whose public API reaches neither an event's fd nor a single ring. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct perf_event_attr;
struct perf_event_header;
struct perf_event_mmap_page;
struct perf_evsel;
struct perf_mmap;

/* One event on one CPU, for a thread or, with -1, for all. The attr's own size says how long it is. */
int libperf_open(const struct perf_event_attr *attr, pid_t tid, unsigned cpu, struct perf_evsel **ret);
int libperf_fd(const struct perf_evsel *event);
void libperf_close(struct perf_evsel *event);

/* The ring of records. Its size is a power of two, and whole pages. */
int libperf_map(struct perf_evsel *event, size_t size, struct perf_mmap **ret);
struct perf_event_mmap_page *libperf_control_page(const struct perf_mmap *map);
void libperf_unmap(struct perf_mmap *map);

/* A record is valid until the next call. The kernel gets the room back at the end. */
void libperf_read_begin(struct perf_mmap *map);
const struct perf_event_header *libperf_read(struct perf_mmap *map);
void libperf_read_end(struct perf_mmap *map);
