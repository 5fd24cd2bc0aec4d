/* SPDX-License-Identifier: MIT */
/* A decoder reads items, has the chunks among them parsed on every core, and follows those in time order. */
#include "decoder.h"

#include <sched.h>

#include "code/catalog.h"
#include "format.h"

/* Following the code takes one thread, and cannot keep up with more parsers than this. */
#define DEFAULT_WORKERS_MAX 15
#define WORKERS_MAX 64U

/* So that a step ends even if only records come. */
#define ITEMS_PER_STEP 65536U

DEFINE_CLEANUP(struct sinkd_decoder *, sinkd_decoder_free)

static struct sinkd_decoder *decoder_new(void)
{
	struct sinkd_decoder *decoder = calloc(1, sizeof(*decoder));
	cpu_set_t cpus;

	if (!decoder)
		return NULL;
	catalog_init(&decoder->catalog);
	schedule_init(&decoder->schedule, &decoder->catalog);
	if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		decoder->n_workers = (unsigned)MIN(CPU_COUNT(&cpus) - 1, DEFAULT_WORKERS_MAX);
	return decoder;
}

static const struct sinkd_trigger *trigger_of(const struct input *input)
{
	return input->trigger.name ? &input->trigger : NULL;
}

static void update_status(struct sinkd_decoder *decoder)
{
	const struct buffer *threads = &decoder->schedule.context.threads_that_ran;
	const struct buffer *problems = &decoder->catalog.problems.met;

	decoder->status = (struct sinkd_decode_status){
		.bytes = decoder->schedule.followed_bytes,
		.total_bytes = decoder->input->total_bytes,
		.completeness = decoder->failure.code < 0 ? SINKD_GAPS : decoder->input->completeness,
		.timing = decoder->schedule.timing,
		.instructions = decoder->schedule.context.instructions,
		.threads = ARRAY_ITEMS(const struct sinkd_thread *const, threads),
		.n_threads = ARRAY_COUNT(struct sinkd_thread *, threads),
		.problems = ARRAY_ITEMS(const struct sinkd_problem *const, problems),
		.n_problems = ARRAY_COUNT(struct sinkd_problem *, problems),
		.trigger = trigger_of(decoder->input),
	};
}

static int open_input(struct sinkd_decoder *decoder, int fd, struct sinkd_error *error)
{
	char magic[sizeof(PERF_MAGIC) - 1];
	struct sinkd_reader *reader;

	if (pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	    memcmp(magic, PERF_MAGIC, sizeof(magic)) == 0)
		return file_input_new(fd, &decoder->catalog, &decoder->input, error);

	int r = sinkd_reader_new(fd, &reader, error);
	if (r < 0)
		return r;
	r = stream_input_new(reader, true, &decoder->catalog, &decoder->input, error);
	if (r < 0)
		sinkd_reader_free(reader);
	return r;
}

int sinkd_decoder_new(int fd, struct sinkd_decoder **ret, struct sinkd_error *error)
{
	_cleanup_(sinkd_decoder_freep) struct sinkd_decoder *decoder = decoder_new();

	int r = decoder ? open_input(decoder, fd, error) : report_oom(error);
	if (r < 0)
		return r;
	update_status(decoder);
	*ret = TAKE_PTR(decoder);
	return 0;
}

int sinkd_decoder_new_from_reader(struct sinkd_reader *reader, struct sinkd_decoder **ret,
				  struct sinkd_error *error)
{
	_cleanup_(sinkd_decoder_freep) struct sinkd_decoder *decoder = decoder_new();

	int r = decoder ? stream_input_new(reader, false, &decoder->catalog, &decoder->input, error)
			: report_oom(error);
	if (r < 0)
		return r;
	update_status(decoder);
	*ret = TAKE_PTR(decoder);
	return 0;
}

void sinkd_decoder_free(struct sinkd_decoder *decoder)
{
	if (!decoder)
		return;
	pool_free(decoder->pool);
	schedule_done(&decoder->schedule);
	if (decoder->input)
		decoder->input->free(decoder->input);
	catalog_done(&decoder->catalog);
	free(decoder);
}

int sinkd_decoder_set_symfs(struct sinkd_decoder *decoder, const char *path, struct sinkd_error *error)
{
	_cleanup_closedir_ DIR *folder = opendir(path);

	if (!folder || !realpath(path, decoder->catalog.symfs)) {
		decoder->catalog.symfs[0] = '\0';
		return report(error, SINKD_ERROR_IO, negative_errno(), "cannot look for binaries in %s: %m",
			      path);
	}
	return 0;
}

void sinkd_decoder_set_workers(struct sinkd_decoder *decoder, unsigned count)
{
	decoder->n_workers = MIN(count, WORKERS_MAX);
}

void sinkd_decoder_set_callback(struct sinkd_decoder *decoder, unsigned mask, sinkd_trace_fn callback,
				void *userdata)
{
	struct stack_context *stacks = &decoder->schedule.context.stacks;

	stacks->mask = callback ? mask : 0;
	stacks->callback = callback;
	stacks->userdata = userdata;
}

const struct sinkd_decode_status *sinkd_decoder_get_status(const struct sinkd_decoder *decoder)
{
	return &decoder->status;
}

/* Fills the pool. It fails only if it may wait for the first item, and that has not come. */
static int read_ahead(struct sinkd_decoder *decoder, bool may_wait, struct sinkd_error *error)
{
	struct sinkd_error cause;
	struct item item;

	for (unsigned n = 0;
	     n < ITEMS_PER_STEP && decoder->input_state != INPUT_ENDED && pool_wants_more(decoder->pool);
	     n++) {
		int r = decoder->input->next(decoder->input, may_wait && n == 0, &item, &cause);

		/* Callbacks need this before the step has ended. */
		decoder->status.trigger = trigger_of(decoder->input);
		if (r < 0 && cause.kind == SINKD_ERROR_AGAIN) {
			decoder->input_state = INPUT_IDLE;
			return may_wait && n == 0 ? error_forward(error, &cause) : 0;
		}
		if (r < 0)
			decoder->failure = cause;
		decoder->input_state = r > 0 ? INPUT_FLOWING : INPUT_ENDED;
		if (r > 0)
			schedule_note(&decoder->schedule, item);
		if (r > 0 && item.kind == ITEM_CHUNK)
			pool_give(decoder->pool, item.chunk);
	}
	return 0;
}

/* 1 if there may be more, 0 at the end of the input, or the code of SINKD_ERROR_AGAIN. */
static int work(struct sinkd_decoder *decoder, struct sinkd_error *error)
{
	struct schedule *schedule = &decoder->schedule;

	(void)read_ahead(decoder, false, NULL);
	if (schedule_run(schedule, SCHEDULE_MAKE_ROOM))
		return 1;
	if (!pool_is_empty(decoder->pool)) {
		schedule_add_chunk(schedule, pool_take(decoder->pool));
		(void)read_ahead(decoder, false, NULL);
		(void)schedule_run(schedule, SCHEDULE_MAKE_ROOM);
		return 1;
	}

	if (decoder->input_state == INPUT_ENDED)
		return schedule_run(schedule, SCHEDULE_FINISH);
	if (decoder->input_state == INPUT_FLOWING || schedule_run(schedule, SCHEDULE_CATCH_UP))
		return 1;
	return read_ahead(decoder, true, error) ?: 1;
}

static int check_resources(struct sinkd_decoder *decoder)
{
	const struct lane_context *context = &decoder->schedule.context;

	if (context->tasks.error == -E2BIG)
		return report(
			&decoder->failure, SINKD_ERROR_BAD_STREAM, -E2BIG,
			"the recording has more than %u threads or %u mappings; record for a shorter time",
			TASKS_MAX, MAPPINGS_MAX);
	if (!decoder->pool || context->tasks.error < 0 || context->stacks.forest.error < 0 ||
	    context->threads_that_ran.error < 0 || decoder->schedule.error < 0 ||
	    decoder->catalog.error < 0 || decoder->catalog.problems.met.error < 0)
		return report_oom(&decoder->failure);
	return 0;
}

int sinkd_decoder_step(struct sinkd_decoder *decoder, struct sinkd_error *error)
{
	if (decoder->finished)
		return error_forward(error, &decoder->failure);
	if (!decoder->pool)
		decoder->pool = pool_new(decoder->n_workers);

	int r = decoder->pool ? work(decoder, error) : 0;
	if (check_resources(decoder) < 0 || r == 0) {
		decoder->finished = true;
		pool_free(TAKE_PTR(decoder->pool));
		schedule_close(&decoder->schedule);
		r = error_forward(error, &decoder->failure);
	}
	update_status(decoder);
	return r;
}

const char *sinkd_trace_reason_name(enum sinkd_trace_reason reason)
{
	static const char *const names[] = {
		[SINKD_TRACE_NO_REASON] = "",
		[SINKD_TRACE_CALL] = "call",
		[SINKD_TRACE_JUMP] = "jump",
		[SINKD_TRACE_RETURN] = "return",
		[SINKD_TRACE_SIGNAL] = "signal",
		[SINKD_TRACE_FOUND] = "found",
		[SINKD_TRACE_REVEALED] = "revealed",
		[SINKD_TRACE_UNWOUND] = "unwound",
		[SINKD_TRACE_LOST] = "lost",
		[SINKD_TRACE_SYSTEM_CALL] = "system-call",
		[SINKD_TRACE_INTERRUPT] = "interrupt",
		[SINKD_TRACE_INSTRUCTION_FAULT] = "instruction-fault",
		[SINKD_TRACE_DATA_FAULT] = "data-fault",
		[SINKD_TRACE_TRAP] = "trap",
	};

	return (size_t)reason < ELEMENTSOF(names) ? names[reason] : "unknown";
}
