/* SPDX-License-Identifier: MIT */
/*
 * The options of Acquire. Include <sinkd/sinkd.h>.
 *
 * An option that is not set takes the daemon's default. Setters return nothing: the first one that fails
 * is remembered, and sinkd_acquire or sinkd_check reports it. A request can be used many times.
 */
#ifndef SINKD_REQUEST_H
#define SINKD_REQUEST_H

#include <sinkd/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum sinkd_filter_kind {
	SINKD_FILTER_RANGE = 1,
	SINKD_FILTER_START = 2,
	SINKD_FILTER_STOP = 3,
};

enum sinkd_sample_flags {
	SINKD_SAMPLE_FREQUENCY = 0x1, /* the rate is in Hz, and not a period */
	SINKD_SAMPLE_USER = 0x2,      /* with neither this nor KERNEL, the daemon's default */
	SINKD_SAMPLE_KERNEL = 0x4,
};

/* NULL without memory. Every function accepts that, and treats it as a failed setter. */
SINKD_PUBLIC struct sinkd_request *sinkd_request_new(void);
SINKD_PUBLIC void sinkd_request_free(struct sinkd_request *request);

/* Each of these eight sets the target, and the last call wins. A pid or tid is pinned at once, and 0 means
 * the caller. */
SINKD_PUBLIC void sinkd_request_set_process(struct sinkd_request *request, pid_t pid);
SINKD_PUBLIC void sinkd_request_set_thread(struct sinkd_request *request, pid_t tid);
SINKD_PUBLIC void sinkd_request_set_pidfd(struct sinkd_request *request, int pidfd, enum sinkd_scope scope);
SINKD_PUBLIC void sinkd_request_set_cpu_wide(struct sinkd_request *request);
/* The held child of a spawned launch, from its exec on. */
SINKD_PUBLIC void sinkd_request_set_launch(struct sinkd_request *request, const struct sinkd_launch *launch);
/* Every process in a cgroup or below it, now and later. The fd is of its directory. Since 1.1. */
SINKD_PUBLIC void sinkd_request_set_cgroup(struct sinkd_request *request, int directory_fd);
/*
 * Likewise for a unit of the system's manager, or of the caller's own, by a full name such as "web.service".
 */
SINKD_PUBLIC void sinkd_request_set_unit(struct sinkd_request *request, const char *name);
SINKD_PUBLIC void sinkd_request_set_user_unit(struct sinkd_request *request, const char *name);

/*
 * Adds a process to a target that is one, or else makes it the target. There may be 64 in all. A message
 * holds 16 fds, counting the filters' files, so further processes go by pid, which sinkd then pins.
 * Since 1.1.
 */
SINKD_PUBLIC void sinkd_request_add_process(struct sinkd_request *request, pid_t pid);
/* Whether to trace the descendants that the processes have already, too. Since 1.1. */
SINKD_PUBLIC void sinkd_request_set_children(struct sinkd_request *request, bool children);

SINKD_PUBLIC void sinkd_request_set_inherit(struct sinkd_request *request, bool inherit);
/* Keeps the lease after the target has exited, until the last of its traced children has. Since 1.1. */
SINKD_PUBLIC void sinkd_request_set_wait_children(struct sinkd_request *request, bool wait_children);
SINKD_PUBLIC void sinkd_request_set_on_exec(struct sinkd_request *request, bool on_exec);
SINKD_PUBLIC void sinkd_request_set_start(struct sinkd_request *request, bool start);
/* A list such as "0-3,6". */
SINKD_PUBLIC void sinkd_request_set_cpus(struct sinkd_request *request, const char *cpus);
SINKD_PUBLIC void sinkd_request_add_sink(struct sinkd_request *request, const char *name);

/* A cs_etm term. Setting it again replaces its value. */
SINKD_PUBLIC void sinkd_request_set_term(struct sinkd_request *request, const char *name, uint64_t value);
SINKD_PUBLIC void sinkd_request_set_user(struct sinkd_request *request, bool user);
SINKD_PUBLIC void sinkd_request_set_kernel(struct sinkd_request *request, bool kernel);
/* The offset is in the file, which is opened at once. With a NULL path or an fd of -1, it is an address. */
SINKD_PUBLIC void sinkd_request_add_filter(struct sinkd_request *request, enum sinkd_filter_kind kind,
					   const char *path, uint64_t offset, uint64_t size);
SINKD_PUBLIC void sinkd_request_add_filter_fd(struct sinkd_request *request, enum sinkd_filter_kind kind,
					      int fd, uint64_t offset, uint64_t size);
/* A sampling event such as "cpu-clock", with enum sinkd_sample_flags. A rate of 0 is the default. */
SINKD_PUBLIC void sinkd_request_add_sample(struct sinkd_request *request, const char *name, uint64_t rate,
					   unsigned flags);

SINKD_PUBLIC void sinkd_request_set_aux_size(struct sinkd_request *request, uint64_t bytes);
SINKD_PUBLIC void sinkd_request_set_drain(struct sinkd_request *request, enum sinkd_drain drain);
SINKD_PUBLIC void sinkd_request_set_log_size(struct sinkd_request *request, uint64_t bytes);
SINKD_PUBLIC void sinkd_request_set_flight_size(struct sinkd_request *request, uint64_t bytes);

/*
 * A trigger makes a flight recorder, and keeps a snapshot of it each time that it fires. There may be four.
 * The name is what its snapshots are marked with: at most 255 bytes, or NULL for the name of its kind. A
 * function is given by a readable fd of its program or library, which is not kept, and its offset in that
 * file. Since 1.1.
 */
SINKD_PUBLIC void sinkd_request_add_crash_trigger(struct sinkd_request *request, const char *name);
SINKD_PUBLIC void sinkd_request_add_call_trigger(struct sinkd_request *request, const char *name, int fd,
						 uint64_t offset);
SINKD_PUBLIC void sinkd_request_add_slow_trigger(struct sinkd_request *request, const char *name, int fd,
						 uint64_t offset, uint64_t limit_usec);

/* Queue for at most this long, which may be SINKD_FOREVER, instead of failing as busy. */
SINKD_PUBLIC void sinkd_request_set_wait(struct sinkd_request *request, uint64_t usec);
SINKD_PUBLIC void sinkd_request_set_duration(struct sinkd_request *request, uint64_t usec);
SINKD_PUBLIC void sinkd_request_set_max_bytes(struct sinkd_request *request, uint64_t bytes);
SINKD_PUBLIC void sinkd_request_set_priority(struct sinkd_request *request, enum sinkd_priority priority);
SINKD_PUBLIC void sinkd_request_set_detach(struct sinkd_request *request, bool detach);
SINKD_PUBLIC void sinkd_request_set_name(struct sinkd_request *request, const char *name);
SINKD_PUBLIC void sinkd_request_set_share(struct sinkd_request *request, bool share);

/* Whether polkit may prompt for this request. Without this, as sinkd_client_set_interactive says. */
SINKD_PUBLIC void sinkd_request_set_interactive(struct sinkd_request *request, bool interactive);

#ifdef __cplusplus
}
#endif

#endif
