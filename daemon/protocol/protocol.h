/* SPDX-License-Identifier: MIT */
/*
 * Between the broker and a capture worker, which always come from the same build.
 *
 * The worker appends whole frames to the log, a memfd, and each report says how far it has written.
 * The broker shows readers nothing beyond that, and only once it has rechecked the target. While a
 * worker lives it is the only one to write or trim the log. It writes every kind of frame but TRIGGER and
 * END.
 */
#pragma once

#include <stdatomic.h>

#include "credentials.h"
#include "spec.h"

/* The worker starts with these open. */
enum {
	CAPTURE_FD_SOCKET = 3, /* SOCK_SEQPACKET, blocking; end of file means exit now */
	CAPTURE_FD_LOG,
	CAPTURE_FD_ORDER,  /* a memfd that holds a struct capture_order */
	CAPTURE_FD_TARGET, /* a pidfd; absent unless the spec has one target */
	CAPTURE_FD_FILTER, /* plus the filter's index, for each one with a file */
};

#define SURVIVORS_MAX 4096

/*
 * The processes that the last worker was still tracing when it ended. A new worker looks for descendants
 * through their parents, so without this list it would miss those whose parent has exited.
 */
struct survivors {
	uint64_t alive_at_ticks; /* a process that started later has only taken over the number */
	size_t count;            /* if it is more than SURVIVORS_MAX, the rest are not listed */
	pid_t pids[SURVIVORS_MAX];
};

static inline bool survivors_include(const struct survivors *survivors, struct task_id process)
{
	for (size_t i = 0; i < MIN(survivors->count, SURVIVORS_MAX); i++)
		if (survivors->pids[i] == process.tid)
			return process.start_ticks <= survivors->alive_at_ticks;
	return false;
}

struct capture_order {
	uint64_t size; /* of this structure, to catch an upgrade under a running broker */
	struct spec spec;
	uint32_t generation; /* 0 at the first grant */
	uint64_t log_offset; /* where to append */

	/* After the first grant, also trace the target's descendants that started at or after this time. */
	uint64_t adopt_since_ticks;
	struct survivors survivors;
	bool restricted; /* adopt only what the credentials allow */
	struct credentials credentials;
	bool may_brake; /* `auto` may hold CPUs at real-time priority, as in struct permit */
};

/* Shared memory at the start of the log. Frames begin at CAPTURE_LOG_START. */
struct capture_control {
	/* Writing past this offset would cost the pacing reader its trace. UINT64_MAX without a reader. */
	_Atomic uint64_t room_until;
	_Atomic uint64_t taken; /* bytes sent to that reader; those that it lost move only room_until */
	_Atomic uint64_t tail;  /* the broker is done with all before it */
};

#define CAPTURE_LOG_START (64 * KIB)

/* Each gets one CAPTURE_DONE, in order. A START or an ARM alternates with a STOP. */
enum capture_command {
	CAPTURE_START, /* done once tracing is live, even if the events were opened to wait for an exec */
	CAPTURE_ARM,   /* as START if the worker has seen the target's exec; otherwise tracing waits for it */
	CAPTURE_STOP,  /* done after the final drain */
	CAPTURE_FLUSH, /* done once all that ran so far is in the log; tracing goes on */
	CAPTURE_FINISH, /* as STOP, if started; then the worker unmaps, closes and exits with 0 */
};

enum capture_report_kind {
	CAPTURE_READY,       /* the events are open, mapped and disabled, and a SEGMENT is written */
	CAPTURE_WROTE,       /* unprompted, after a drain */
	CAPTURE_DONE,        /* answers the oldest command */
	CAPTURE_TARGET_GONE, /* no traced task is left; the worker still waits for FINISH */
	CAPTURE_FIRED,       /* a trigger has fired, and the trace that led up to it is in the log */
	CAPTURE_MISSED,      /* triggers have fired too soon after their last snapshot */
	CAPTURE_FAILED,      /* the worker exits; -EBUSY if the kernel has another user in the way */
	CAPTURE_PROGRESS,    /* it has got through many more events, so its time limit begins anew */
};

struct capture_report {
	enum capture_report_kind kind;
	uint64_t log_offset;
	bool tasks_alive;                /* in the answer to FINISH: some traced task still had its events */
	uint32_t trigger;                /* with CAPTURE_FIRED: its index in the spec */
	struct sinkd_wire_trigger cause; /* likewise; the broker adds the size, the kind and the number */
	uint64_t missed;                 /* with CAPTURE_MISSED: how many since the last such report */
	/*
	 * With CAPTURE_FAILED: the events cover a task that they should not, and only a new worker can leave
	 * it out. This is `retargeted`, or `withheld` if the last trace may hold that task's and is left out
	 * of log_offset.
	 */
	enum sinkd_gap_cause outdated;
	struct failure failure; /* sent only with CAPTURE_FAILED */
};

#define CAPTURE_REPORT_SHORT offsetof(struct capture_report, failure)
