/* Programs whose number of calls is known: the right answer for any trace of them. */
#pragma once

#include <stdbool.h>

/* Defines NAME(), and call_NAME(count), which calls it from one call site. */
#define DEFINE_COUNTED(name) DEFINE_COUNTED_EXPANDED(name)
#define DEFINE_COUNTED_EXPANDED(name)                                 \
	static volatile long name##_sum;                              \
	__attribute__((noinline)) static void name(long i)            \
	{                                                             \
		name##_sum += i;                                      \
	}                                                             \
	__attribute__((noinline)) static void call_##name(long count) \
	{                                                             \
		for (long i = 0; i < count; i++)                      \
			name(i);                                      \
	}

enum {
	MAX_COUNTS = 8
};

typedef void calls_fn(long count);

struct workload {
	const char *wait, *linger; /* gates before and after the calls */
	long rounds, pause_usec;
	bool late, steady;
	unsigned n_counts;
	long counts[MAX_COUNTS];
};

/* Exits on a bad command line. */
struct workload workload_parse(int argc, char **argv, unsigned max_counts);

/* Makes a fifo at `path`, waits until a writer has opened it, and removes it. NULL is an open gate. */
void workload_pass_gate(const char *path);

void workload_run_rounds(const struct workload *workload, calls_fn *calls, long count);

/* The whole of a program that has one task. */
int workload_main(int argc, char **argv, calls_fn *calls);

/* In libcalls.so */
void library_calls(long count);
