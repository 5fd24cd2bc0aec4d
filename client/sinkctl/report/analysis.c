/* SPDX-License-Identifier: MIT */
#include "analysis.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "clock.h"
#include "fileio.h"
#include "units.h"

#define PROGRESS_INTERVAL_NSEC (200 * UINT64_C(1000000))
#define WARNINGS_MAX 12U

uint8_t *array_slot(struct buffer *buffer, size_t item_size, size_t index)
{
	size_t old_size = buffer->size, needed = (index + 1) * item_size;

	if (needed > old_size) {
		uint8_t *added = buffer_extend(buffer, needed - old_size);

		if (!added)
			return NULL;
		memset(added, 0, needed - old_size);
	}
	return buffer->data + index * item_size;
}

/* With --kcore, a recording is a folder that holds the file "data". */
static int open_input(const char *name)
{
	struct stat status;

	if (streq(name, "-"))
		return duplicate_fd(STDIN_FILENO);

	_cleanup_close_ int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	if (!S_ISDIR(status.st_mode))
		return take_fd(&fd);

	int inner = openat(fd, "data", O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return inner >= 0 ? inner : errno == ENOENT ? -EISDIR : negative_errno();
}

int analysis_open(struct analysis *analysis, const struct options *options, struct sinkd_error *error)
{
	const char *name = options->operand ?: "perf.data";
	struct sinkd_error cause;

	analysis->options = options;
	analysis->input = streq(name, "-") ? "standard input" : name;
	if (streq(name, "-") && isatty(STDIN_FILENO))
		return error_set(
			error, SINKD_ERROR_INVALID, -EINVAL,
			"standard input is a terminal: pipe 'sinkctl record -o -' into it, or name a file");

	_cleanup_close_ int fd = open_input(name);
	if (fd < 0)
		return error_set(error, SINKD_ERROR_IO, fd, "cannot read %s: %m%s", analysis->input,
				 fd == -ENOENT && !options->operand
					 ? "; name a recording, or make one with 'sinkctl record'"
					 : "");

	int r = sinkd_decoder_new(fd, &analysis->decoder, &cause);
	if (r < 0)
		return error_set(error, cause.kind, r, "cannot decode %s: %s", analysis->input,
				 cause.message);
	analysis->status = sinkd_decoder_get_status(analysis->decoder);
	return options->symfs ? sinkd_decoder_set_symfs(analysis->decoder, options->symfs, error) : 0;
}

void analysis_done(struct analysis *analysis)
{
	sinkd_profile_free(analysis->profile);
	sinkd_decoder_free(analysis->decoder);
}

bool analysis_covers_thread(const struct analysis *analysis, const struct sinkd_thread *thread)
{
	return analysis->options->tid == 0 || thread == analysis->thread;
}

bool analysis_covers_binary(const struct analysis *analysis, const struct sinkd_binary *binary)
{
	const char *wanted = analysis->options->binary;

	return !wanted || streq(wanted, binary->path) ||
	       streq(file_name_of(wanted), file_name_of(binary->path));
}

/* If several threads had the id in turn, it means the first. */
static void choose_thread(struct analysis *analysis, const struct sinkd_thread *thread)
{
	if (!analysis->thread && analysis->options->tid > 0 &&
	    thread->tid == (uint32_t)analysis->options->tid)
		analysis->thread = thread;
}

static void pass_on_if_covered(const struct sinkd_trace_event *event, void *userdata)
{
	struct analysis *analysis = userdata;

	choose_thread(analysis, event->thread);
	if (event->thread == analysis->thread)
		analysis->callback(event, analysis->userdata);
}

static void show_progress(const struct sinkd_decode_status *status)
{
	if (status->total_bytes > 0)
		progress_show("decoding: %" PRIu64 "%% of %s",
			      MIN(status->bytes * 100 / status->total_bytes, 100),
			      SIZE_TEXT(status->total_bytes));
	else
		progress_show("decoding: %s", SIZE_TEXT(status->bytes));
}

static void decode_all(struct analysis *analysis)
{
	uint64_t shown = now_nsec(CLOCK_MONOTONIC);
	struct sinkd_error cause;
	int r;

	while ((r = sinkd_decoder_step(analysis->decoder, &cause)) > 0 ||
	       (r < 0 && cause.kind == SINKD_ERROR_AGAIN)) {
		if (r == -EAGAIN) /* standard input may have been left non-blocking */
			(void)poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
		if (now_nsec(CLOCK_MONOTONIC) - shown >= PROGRESS_INTERVAL_NSEC) {
			show_progress(analysis->status);
			shown = now_nsec(CLOCK_MONOTONIC);
		}
	}
	progress_clear();
	if (r < 0)
		error_format(&analysis->damage, cause.kind, r, "cannot decode %s%s: %s",
			     analysis->status->bytes > 0 ? "the rest of " : "", analysis->input,
			     cause.message);
}

int analysis_run(struct analysis *analysis, unsigned mask, sinkd_trace_fn callback, void *userdata,
		 struct sinkd_error *error)
{
	const struct sinkd_decode_status *status = analysis->status;
	pid_t tid = analysis->options->tid;

	analysis->callback = callback;
	analysis->userdata = userdata;
	if (callback && tid > 0)
		sinkd_decoder_set_callback(analysis->decoder, mask, pass_on_if_covered, analysis);
	else
		sinkd_decoder_set_callback(analysis->decoder, mask, callback, userdata);
	decode_all(analysis);

	if (status->instructions == 0 && analysis->damage.code < 0) {
		*error = analysis->damage;
		return error->code;
	}
	if (status->instructions == 0)
		return error_set(error, SINKD_ERROR_BAD_STREAM, -ENODATA,
				 status->bytes > 0 ? "no instruction in %s could be decoded"
						   : "%s holds no trace",
				 analysis->input);

	for (size_t i = 0; i < status->n_threads; i++)
		choose_thread(analysis, status->threads[i]);
	if (tid > 0 && !analysis->thread)
		return error_set(error, SINKD_ERROR_INVALID, -ESRCH,
				 "%s has no trace of thread %d; 'sinkctl report' lists the threads",
				 analysis->input, tid);
	return 0;
}

int analysis_make_profile(struct analysis *analysis, struct sinkd_error *error)
{
	return sinkd_decoder_get_profile(analysis->decoder, analysis->thread, &analysis->profile, error);
}

static const char *remedy_for(enum sinkd_problem_kind kind)
{
	switch (kind) {
	case SINKD_PROBLEM_MISSING_BINARY:
	case SINKD_PROBLEM_CHANGED_BINARY:
		return "; give the traced machine's files with --symfs, or copy its ~/.debug";
	case SINKD_PROBLEM_KERNEL_CODE:
		return "; 'perf script' decodes it";
	case SINKD_PROBLEM_OVERFLOW:
		return "; trace less with --filter, or without the terms cycacc and branch_broadcast";
	default:
		return "";
	}
}

static void warn_of_problems(const struct analysis *analysis)
{
	const struct sinkd_decode_status *status = analysis->status;

	if (status->completeness != SINKD_COMPLETE)
		say("warning: %s has %s, so counts %s too low", analysis->input,
		    status->completeness == SINKD_GAPS ? "gaps" : "possible gaps",
		    status->completeness == SINKD_GAPS ? "are" : "may be");
	for (size_t i = 0; i < MIN(status->n_problems, WARNINGS_MAX); i++) {
		const struct sinkd_problem *problem = status->problems[i];
		uint64_t count = problem->branches ?: problem->count;

		say("warning: %s (%" PRIu64 " %s)%s", problem->message, count,
		    problem->branches > 0 ? (count == 1 ? "branch" : "branches")
					  : (count == 1 ? "time" : "times"),
		    remedy_for(problem->kind));
	}
	if (status->n_problems > WARNINGS_MAX)
		say("warning: 'sinkctl report --json' lists %zu more problems",
		    status->n_problems - WARNINGS_MAX);
}

int analysis_conclude(const struct analysis *analysis, int result, const struct sinkd_error *error)
{
	(void)fflush(stdout); /* so that the warnings come last on a terminal */
	if (analysis->status && analysis->status->bytes > 0)
		warn_of_problems(analysis);
	if (result < 0)
		return report_error(error);
	return analysis->damage.code < 0 ? report_error(&analysis->damage) : STATUS_OK;
}
