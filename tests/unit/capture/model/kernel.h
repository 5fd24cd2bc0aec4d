/* SPDX-License-Identifier: MIT */
/* The model's kernel, as the stand-ins for libperf, the worker's threads and the broker see it. */
#pragma once

#include "model.h"
#include "ring.h"
#include "testing.h"

#define PMU_TYPE 42
#define LOG_SIZE (4 * MIB)
#define FIRST_FD 100 /* of the events */
#define ANCHOR_TID 999

struct perf_mmap {
	struct perf_event_mmap_page page;
	struct buffer records;
	size_t n_read;
	size_t watermark;
};

struct sink {
	unsigned n_users;
	uint64_t fill;
	uint64_t anchor_bytes; /* of the fill */
	uint64_t stopped_at;   /* the step in which a task last stopped without a copy */
};

struct cpu {
	struct perf_mmap ring;
	uint8_t *aux;
	uint64_t watermark;
	uint64_t id;  /* of the trace event */
	bool enabled; /* the trace event */
	bool switches_enabled;
	bool tracing;
	bool running; /* the CPU's task */
	bool anchored;
	bool anchor_runs;
	uint64_t anchored_at;
	uint64_t anchor_id;
	uint64_t ran;
	uint64_t idle;
	uint64_t room; /* fixed when the tracer starts */
};

extern struct machine machine;
extern struct outcome *outcome;
extern struct capture_order order;
extern struct capture_control *control;
extern struct cpu cores[CPUS_MAX];
extern struct sink sinks[CPUS_MAX];
extern struct cpuset held;
extern uint64_t now, began;
extern int log_fd;

/* What a CPU's tracer writes at that offset of its ring. */
uint8_t byte_at(unsigned cpu, uint64_t offset);

bool has_trbes(void);
void start_tracer(unsigned n);
void stop_tracer(unsigned n, uint64_t flags);
void schedule_event(unsigned n);
bool has_work(unsigned n);
void run_anchor(unsigned n, bool runs);
void schedule_task(unsigned n);

/* Moves the clock on, and runs the tasks and the reader for that long. */
void step(void);
