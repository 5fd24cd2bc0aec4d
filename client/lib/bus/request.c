/* SPDX-License-Identifier: MIT */
/* Setters refuse only what could not be sent. The daemon checks the rest, against its own lower limits. */
#include "request.h"

#include <sys/stat.h>

#include "fileio.h"
#include "names.h"
#include "pidfd.h"
#include "text.h"

#define refuse(request, ...) error_set(error_first(&(request)->error), __VA_ARGS__)
#define refuse_invalid(request, ...) refuse(request, SINKD_ERROR_INVALID, -EINVAL, __VA_ARGS__)

struct sinkd_request *sinkd_request_new(void)
{
	struct sinkd_request *request = calloc(1, sizeof(*request));

	if (request)
		request->pidfd = request->cgroup_fd = -1;
	return request;
}

static void clear_value(struct value *value)
{
	free(value->text);
	*value = (struct value){0};
}

static void clear_target(struct sinkd_request *request)
{
	closep(&request->pidfd);
	closep(&request->cgroup_fd);
	while (request->n_others > 0)
		closep(&request->others[--request->n_others].pidfd);
	clear_value(&request->values[OPTION_UNIT]);
	clear_value(&request->values[OPTION_USER_UNIT]);
	request->tid = 0;
	request->launched = false;
}

void sinkd_request_free(struct sinkd_request *request)
{
	if (!request)
		return;

	clear_target(request);
	FOREACH_ELEMENT(value, request->values)
		clear_value(value);
	for (size_t i = 0; i < request->n_filters; i++)
		closep(&request->filters[i].fd);
	arena_done(&request->arena);
	free(request);
}

static bool accept_text(struct sinkd_request *request, const char *what, const char *text)
{
	if (!request)
		return false;
	if (text && strnlen(text, TEXT_MAX + 1) <= TEXT_MAX && text_is_printable(text))
		return true;

	refuse_invalid(request, "%s must be printable UTF-8 of at most %d bytes, not '%.64s'", what, TEXT_MAX,
		       text ? text : "");
	return false;
}

static bool accept_another(struct sinkd_request *request, const char *what, size_t count, size_t limit)
{
	if (count == limit)
		refuse_invalid(request, "too many %s: a request holds at most %zu, and sinkd may take fewer",
			       what, limit);
	return count < limit;
}

static char *checked_copy(struct sinkd_request *request, char *copy)
{
	if (!copy)
		(void)report_oom(error_first(&request->error));
	return copy;
}

static void set_number(struct sinkd_request *request, enum request_option option, uint64_t number)
{
	if (request)
		request->values[option] = (struct value){.set = true, .number = number};
}

static void set_text(struct sinkd_request *request, enum request_option option, const char *text)
{
	if (!accept_text(request, option_key(option), text))
		return;
	free(request->values[option].text);
	request->values[option] = (struct value){.set = true, .text = checked_copy(request, strdup(text))};
}

#define DEFINE_SETTER(name, option, type, parameter)                                 \
	void sinkd_request_set_##name(struct sinkd_request *request, type parameter) \
	{                                                                            \
		set_number(request, option, parameter);                              \
	}

DEFINE_SETTER(inherit, OPTION_INHERIT, bool, inherit)
DEFINE_SETTER(on_exec, OPTION_ON_EXEC, bool, on_exec)
DEFINE_SETTER(start, OPTION_START, bool, start)
DEFINE_SETTER(user, OPTION_USER, bool, user)
DEFINE_SETTER(kernel, OPTION_KERNEL, bool, kernel)
DEFINE_SETTER(detach, OPTION_DETACH, bool, detach)
DEFINE_SETTER(share, OPTION_SHARE, bool, share)
DEFINE_SETTER(wait_children, OPTION_WAIT_CHILDREN, bool, wait_children)
DEFINE_SETTER(children, OPTION_CHILDREN, bool, children)
DEFINE_SETTER(aux_size, OPTION_AUX_SIZE, uint64_t, bytes)
DEFINE_SETTER(log_size, OPTION_LOG_SIZE, uint64_t, bytes)
DEFINE_SETTER(flight_size, OPTION_FLIGHT_SIZE, uint64_t, bytes)
DEFINE_SETTER(wait, OPTION_WAIT, uint64_t, usec)
DEFINE_SETTER(duration, OPTION_DURATION, uint64_t, usec)
DEFINE_SETTER(max_bytes, OPTION_MAX_BYTES, uint64_t, bytes)

void sinkd_request_set_cpus(struct sinkd_request *request, const char *cpus)
{
	set_text(request, OPTION_CPUS, cpus);
}

void sinkd_request_set_name(struct sinkd_request *request, const char *name)
{
	set_text(request, OPTION_NAME, name);
}

void sinkd_request_set_drain(struct sinkd_request *request, enum sinkd_drain drain)
{
	set_text(request, OPTION_DRAIN, sinkd_drain_name(drain));
}

void sinkd_request_set_priority(struct sinkd_request *request, enum sinkd_priority priority)
{
	set_text(request, OPTION_PRIORITY, sinkd_priority_name(priority));
}

void sinkd_request_set_interactive(struct sinkd_request *request, bool interactive)
{
	if (request)
		request->interactive = (struct value){.set = true, .number = interactive};
}

/* Takes the pidfd, which is negative for none. */
static void set_target(struct sinkd_request *request, int pidfd, enum sinkd_scope scope)
{
	clear_target(request);
	request->pidfd = pidfd;
	request->scope = scope;
}

static void refuse_task(struct sinkd_request *request, int code, const char *what, pid_t id)
{
	/* The kernel answers EINVAL or ENOENT when a thread's id is given as a process's. */
	if (code == -ESRCH || code == -EINVAL || code == -ENOENT)
		refuse(request, SINKD_ERROR_NO_TARGET, -ESRCH, "there is no %s %d", what, id);
	else
		refuse(request, SINKD_ERROR_FAILED, code, "cannot pin %s %d: %m", what, id);
}

void sinkd_request_set_process(struct sinkd_request *request, pid_t pid)
{
	if (!request)
		return;

	set_target(request, pidfd_acquire(pid == 0 ? getpid() : pid, 0), SINKD_SCOPE_PROCESS);
	if (request->pidfd < 0)
		refuse_task(request, request->pidfd, "process", pid);
}

void sinkd_request_set_thread(struct sinkd_request *request, pid_t tid)
{
	if (!request)
		return;
	if (tid == 0)
		tid = gettid();

	set_target(request, pidfd_acquire(tid, PIDFD_THREAD), SINKD_SCOPE_THREAD);
	if (request->pidfd == -EINVAL && tid > 0) /* before Linux 6.9 */
		request->tid = tid;
	else if (request->pidfd < 0)
		refuse_task(request, request->pidfd, "thread", tid);
}

void sinkd_request_set_pidfd(struct sinkd_request *request, int pidfd, enum sinkd_scope scope)
{
	if (!request)
		return;

	set_target(request, duplicate_fd(pidfd), scope);
	if (request->pidfd < 0)
		refuse(request, SINKD_ERROR_INVALID, request->pidfd, "cannot use the target's pidfd: %m");
}

void sinkd_request_set_cpu_wide(struct sinkd_request *request)
{
	if (request)
		set_target(request, -1, SINKD_SCOPE_CPUS);
}

void sinkd_request_set_cgroup(struct sinkd_request *request, int directory_fd)
{
	if (!request)
		return;

	set_target(request, -1, SINKD_SCOPE_CGROUP);
	request->cgroup_fd = duplicate_fd(directory_fd);
	if (request->cgroup_fd < 0)
		refuse(request, SINKD_ERROR_INVALID, request->cgroup_fd, "cannot use the cgroup's fd: %m");
}

static void set_unit(struct sinkd_request *request, enum request_option option, const char *name)
{
	if (request)
		set_target(request, -1, SINKD_SCOPE_CGROUP);
	set_text(request, option, name);
}

void sinkd_request_set_unit(struct sinkd_request *request, const char *name)
{
	set_unit(request, OPTION_UNIT, name);
}

void sinkd_request_set_user_unit(struct sinkd_request *request, const char *name)
{
	set_unit(request, OPTION_USER_UNIT, name);
}

void sinkd_request_add_process(struct sinkd_request *request, pid_t pid)
{
	if (!request || request->scope != SINKD_SCOPE_PROCESS) {
		sinkd_request_set_process(request, pid);
		return;
	}
	if (!accept_another(request, "processes", 1 + request->n_others, PROCESSES_MAX))
		return;
	if (pid == 0)
		pid = getpid();

	int pidfd = pidfd_acquire(pid, 0);
	if (pidfd < 0)
		refuse_task(request, pidfd, "process", pid);
	else
		request->others[request->n_others++] = (struct pinned_process){pid, pidfd};
}

void sinkd_request_set_launch(struct sinkd_request *request, const struct sinkd_launch *launch)
{
	if (!request)
		return;
	if (sinkd_launch_get_pidfd(launch) < 0)
		refuse_invalid(request, "a launch must be spawned before it can be a target");

	sinkd_request_set_pidfd(request, sinkd_launch_get_pidfd(launch), SINKD_SCOPE_PROCESS);
	request->launched = true;
}

void sinkd_request_add_sink(struct sinkd_request *request, const char *name)
{
	if (accept_text(request, "a sink's name", name) &&
	    accept_another(request, "sinks", request->n_sinks, SINKS_MAX))
		request->sinks[request->n_sinks++] =
			checked_copy(request, arena_strdup(&request->arena, name));
}

void sinkd_request_set_term(struct sinkd_request *request, const char *name, uint64_t value)
{
	if (!accept_text(request, "a term's name", name) || request->error.code < 0)
		return;

	for (size_t i = 0; i < request->n_terms; i++) {
		if (streq(request->terms[i].name, name)) {
			request->terms[i].value = value;
			return;
		}
	}
	if (accept_another(request, "terms", request->n_terms, TERMS_MAX))
		request->terms[request->n_terms++] =
			(struct term){checked_copy(request, arena_strdup(&request->arena, name)), value};
}

void sinkd_request_add_filter_fd(struct sinkd_request *request, enum sinkd_filter_kind kind, int fd,
				 uint64_t offset, uint64_t size)
{
	if (!request || !accept_another(request, "filters", request->n_filters, FILTERS_MAX))
		return;
	if (kind < SINKD_FILTER_RANGE || kind > SINKD_FILTER_STOP)
		refuse_invalid(request, "a filter is a range, a start or a stop");

	int copy = fd == -1 ? -1 : duplicate_fd(fd);
	if (fd != -1 && copy < 0)
		refuse(request, SINKD_ERROR_INVALID, copy, "cannot use the filter's fd: %m");
	request->filters[request->n_filters++] = (struct filter){kind, copy, offset, size};
}

void sinkd_request_add_filter(struct sinkd_request *request, enum sinkd_filter_kind kind, const char *path,
			      uint64_t offset, uint64_t size)
{
	if (!request)
		return;

	_cleanup_close_ int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	if (path && fd < 0)
		(void)report(error_first(&request->error), SINKD_ERROR_INVALID, negative_errno(),
			     "cannot open the filter's file %s: %m", path);
	else
		sinkd_request_add_filter_fd(request, kind, fd, offset, size);
}

void sinkd_request_add_sample(struct sinkd_request *request, const char *name, uint64_t rate, unsigned flags)
{
	if (!accept_text(request, "an event's name", name) ||
	    !accept_another(request, "sampling events", request->n_samples, SAMPLES_MAX))
		return;
	if (flags & ~(unsigned)(SINKD_SAMPLE_FREQUENCY | SINKD_SAMPLE_USER | SINKD_SAMPLE_KERNEL))
		refuse_invalid(request, "unknown sampling flags in %#x", flags);
	request->samples[request->n_samples++] =
		(struct sample){checked_copy(request, arena_strdup(&request->arena, name)), rate, flags};
}

static void add_trigger(struct sinkd_request *request, const char *name, struct trigger trigger)
{
	name = name ?: trigger_kind_name(trigger.kind);
	if (!accept_text(request, "a trigger's name", name) ||
	    !accept_another(request, "triggers", request->n_triggers, TRIGGERS_MAX))
		return;
	trigger.name = checked_copy(request, arena_strdup(&request->arena, name));
	request->triggers[request->n_triggers++] = trigger;
}

static void add_function_trigger(struct sinkd_request *request, const char *name, int fd,
				 struct trigger trigger)
{
	struct stat st;
	char byte;

	if (!request)
		return;
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || pread_full(fd, &byte, 1, trigger.offset) < 0) {
		refuse_invalid(
			request,
			"a trigger's function must lie within a regular file that is open for reading");
		return;
	}
	trigger.inode = st.st_ino;
	trigger.build_id = build_id_of_file(fd);
	add_trigger(request, name, trigger);
}

void sinkd_request_add_crash_trigger(struct sinkd_request *request, const char *name)
{
	add_trigger(request, name, (struct trigger){.kind = SINKD_TRIGGER_CRASH});
}

void sinkd_request_add_call_trigger(struct sinkd_request *request, const char *name, int fd, uint64_t offset)
{
	add_function_trigger(request, name, fd,
			     (struct trigger){.kind = SINKD_TRIGGER_CALL, .offset = offset});
}

void sinkd_request_add_slow_trigger(struct sinkd_request *request, const char *name, int fd, uint64_t offset,
				    uint64_t limit_usec)
{
	add_function_trigger(
		request, name, fd,
		(struct trigger){.kind = SINKD_TRIGGER_SLOW, .offset = offset, .limit_usec = limit_usec});
}

int request_get_error(const struct sinkd_request *request, struct sinkd_error *error)
{
	return request ? error_forward(error, &request->error) : report_oom(error);
}

bool request_has_wide_target(const struct sinkd_request *request)
{
	return request && (request->scope == SINKD_SCOPE_CPUS || request->scope == SINKD_SCOPE_CGROUP);
}

bool request_may_share(const struct sinkd_request *request)
{
	return request->values[OPTION_SHARE].number != 0;
}

bool request_may_queue(const struct sinkd_request *request)
{
	return request->values[OPTION_WAIT].set;
}
