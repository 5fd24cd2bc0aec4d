/* SPDX-License-Identifier: MIT */
/* Handles, errors and names. Include <sinkd/sinkd.h>. */
#ifndef SINKD_BASE_H
#define SINKD_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <sinkd/stream.h>

#define SINKD_PUBLIC __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct sinkd_call;
struct sinkd_client;
struct sinkd_launch;
struct sinkd_lease;
struct sinkd_maps;
struct sinkd_reader;
struct sinkd_request;
struct sinkd_writer;

/* As a time in microseconds: no limit. */
#define SINKD_FOREVER UINT64_MAX

/* The length of arrays that are indexed by enum sinkd_gap_cause. */
#define SINKD_GAP_CAUSE_SLOTS 64

enum sinkd_error_kind {
	SINKD_ERROR_NONE = 0,
	SINKD_ERROR_FAILED = 1,        /* anything else, such as no memory */
	SINKD_ERROR_INVALID = 2,       /* a bad argument or option */
	SINKD_ERROR_NOT_SUPPORTED = 3, /* an option that this daemon or hardware lacks */
	SINKD_ERROR_NO_DAEMON = 4,     /* no system bus, or sinkd is not on it */
	SINKD_ERROR_DAEMON_DIED = 5,   /* sinkd or the bus went away, and the leases with it */
	SINKD_ERROR_NO_HARDWARE = 6,
	SINKD_ERROR_BUSY = 7,   /* the sink is held, or the time in the queue ran out */
	SINKD_ERROR_DENIED = 8, /* the code is -ENOKEY if a polkit prompt could change that */
	SINKD_ERROR_LIMIT = 9,  /* one of the daemon's limits is reached */
	SINKD_ERROR_NO_TARGET = 10,
	SINKD_ERROR_NO_LEASE = 11,
	SINKD_ERROR_NAME_TAKEN = 12,
	SINKD_ERROR_WRONG_STATE = 13, /* the lease has ended, or the call does not apply */
	SINKD_ERROR_IO = 14,
	SINKD_ERROR_BAD_STREAM = 15, /* not a stream, damaged, past a limit, or too new */
	SINKD_ERROR_CUT_SHORT = 16,  /* the stream stops without END */
	SINKD_ERROR_EXEC = 17,       /* the program could not be run; the code is exec's */
	SINKD_ERROR_AGAIN = 18,      /* nothing yet: -EAGAIN, -EINTR, or -ETIMEDOUT from a wait */
};

/* The caller's own, with nothing to free. It is left alone on success. */
struct sinkd_error {
	enum sinkd_error_kind kind;
	int code;             /* the negative errno that was returned */
	char message[1024];   /* one line of printable UTF-8: the cause and, where known, the fix */
	uint64_t reserved[8]; /* for later versions: the size of this structure never changes */
};

enum sinkd_state {
	SINKD_STATE_UNKNOWN = 0,
	SINKD_STATE_QUEUED = 1,
	SINKD_STATE_READY = 2,
	SINKD_STATE_RUNNING = 3,
	SINKD_STATE_ENDED = 4,
};

enum sinkd_priority {
	SINKD_PRIORITY_UNKNOWN = 0,
	SINKD_PRIORITY_BACKGROUND = 1,
	SINKD_PRIORITY_NORMAL = 2,
	SINKD_PRIORITY_HIGH = 3,
};

enum sinkd_scope {
	SINKD_SCOPE_UNKNOWN = 0,
	SINKD_SCOPE_PROCESS = 1,
	SINKD_SCOPE_THREAD = 2,
	SINKD_SCOPE_CPUS = 3,
	SINKD_SCOPE_CGROUP = 4,    /* or a unit */
	SINKD_SCOPE_PROCESSES = 5, /* several, or one with the children that it had already */
};

enum sinkd_drain {
	SINKD_DRAIN_UNKNOWN = 0,
	SINKD_DRAIN_AUTO = 1,
	SINKD_DRAIN_GAPLESS = 2,
	SINKD_DRAIN_OFF = 3,
	SINKD_DRAIN_EXACT = 4, /* since 1.1 */
};

/* The library's version, such as "1.0.0". */
SINKD_PUBLIC const char *sinkd_version(void);

/* As the bus spells them. A value without a name is "unknown", and SINKD_REASON_NONE is "". */
SINKD_PUBLIC const char *sinkd_state_name(enum sinkd_state state);
SINKD_PUBLIC const char *sinkd_priority_name(enum sinkd_priority priority);
SINKD_PUBLIC const char *sinkd_scope_name(enum sinkd_scope scope);
SINKD_PUBLIC const char *sinkd_drain_name(enum sinkd_drain drain);
SINKD_PUBLIC const char *sinkd_trigger_kind_name(enum sinkd_trigger_kind kind); /* since 1.1 */
SINKD_PUBLIC const char *sinkd_reason_name(enum sinkd_reason reason);
SINKD_PUBLIC const char *sinkd_gap_cause_name(enum sinkd_gap_cause cause);
SINKD_PUBLIC const char *sinkd_completeness_name(enum sinkd_completeness completeness);

#ifdef __cplusplus
}
#endif

#endif
