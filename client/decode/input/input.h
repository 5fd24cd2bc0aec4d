/* SPDX-License-Identifier: MIT */
/* What a stream and a perf.data both boil down to: side-band records and chunks, in time order. */
#pragma once

#include "code/code.h"
#include "text.h"
#include "trace/chunk.h"

#define CPU_UNKNOWN UINT32_MAX
#define TASK_NAME_SIZE 16

/* Executable memory of a process. */
struct mapping {
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	struct binary *binary; /* NULL if it is anonymous */
};

enum item_kind {
	ITEM_CHUNK,
	ITEM_LOSS,        /* trace is missing between the chunk before this and the one after */
	ITEM_SWITCH,      /* the thread got the CPU */
	ITEM_TRACE_START, /* likewise, and the CPU's tracer was turned on */
	ITEM_MAPPING,
	ITEM_NAME,
	ITEM_EXEC, /* with a name too */
	ITEM_FORK,
};

struct item {
	enum item_kind kind;
	uint32_t cpu;
	uint32_t pid;
	uint32_t tid;
	uint64_t time; /* 0 for what held before the recording began */
	union {
		struct chunk *chunk; /* the receiver's */
		struct mapping mapping;
		char name[TASK_NAME_SIZE];
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent;
	};
};

struct input {
	/* 1 with an item, 0 at the end, or a negative errno. Unless it may wait, -EAGAIN if none has come. */
	int (*next)(struct input *input, bool may_wait, struct item *ret, struct sinkd_error *error);
	void (*free)(struct input *input);

	uint64_t total_bytes; /* of trace, or 0 if that is not known */
	enum sinkd_completeness completeness;
	struct sinkd_trigger trigger; /* its name is NULL until there is one */
	char trigger_name[1024];
};

/* The first one stands. */
static inline void input_set_trigger(struct input *input, const struct sinkd_trigger *trigger)
{
	if (input->trigger.name)
		return;
	input->trigger = *trigger;
	input->trigger.name = text_escape(input->trigger_name, sizeof(input->trigger_name), trigger->name);
}

int stream_input_new(struct sinkd_reader *reader, bool owns_reader, struct catalog *catalog,
		     struct input **ret, struct sinkd_error *error);
int file_input_new(int fd, struct catalog *catalog, struct input **ret, struct sinkd_error *error);
