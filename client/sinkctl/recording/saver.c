/* SPDX-License-Identifier: MIT */
#include "saver.h"

#include "cleanup.h"
#include "verbose.h"

/* So that a fast stream cannot keep signals and commands waiting. */
#define FRAMES_PER_PUMP 64

unsigned saver_flags(const struct options *options)
{
	return (options->no_build_ids ? SINKD_WRITE_NO_BUILD_IDS : 0U) |
	       (options->no_build_id_cache ? SINKD_WRITE_NO_BUILD_ID_CACHE : 0U);
}

int saver_begin(struct saver *saver, struct sinkd_reader *reader, const struct options *options,
		struct sinkd_error *error)
{
	unsigned flags = saver->output.is_stream ? SINKD_WRITE_STREAM : saver_flags(options);

	saver->reader = reader;
	saver->verbosity = options->verbosity;
	int r = sinkd_reader_set_nonblocking(reader, true, error);
	if (r >= 0)
		r = output_open(&saver->output, error);
	return r < 0 ? r : sinkd_writer_new(reader, saver->output.fd, flags, &saver->writer, error);
}

static void saver_fail(struct saver *saver, const struct sinkd_error *cause)
{
	struct sinkd_error error = *cause;

	if (cause->kind == SINKD_ERROR_IO)
		error_format(&error, cause->kind, cause->code, "%s: %s", saver->output.name, cause->message);
	outcome_fail(saver->outcome, &error);
}

bool saver_pump(struct saver *saver)
{
	for (unsigned i = 0; i < FRAMES_PER_PUMP && !saver->ended; i++) {
		const struct sinkd_frame *frame;
		struct sinkd_error error;

		int r = sinkd_writer_next(saver->writer, &frame, &error);
		if (r < 0 && error.kind == SINKD_ERROR_AGAIN)
			return false;
		if (r < 0)
			saver_fail(saver, &error);
		if (r > 0 && frame->type == SINKD_FRAME_SEGMENT) {
			verbose_print_segment(frame->segment, saver->verbosity);
			saver->described = true;
		}
		if (r > 0 && frame->gap)
			outcome_add_gap(saver->outcome, frame->gap);
		saver->ended = r <= 0 || frame->end;
	}
	return !saver->ended;
}

void saver_finish(struct saver *saver)
{
	const struct sinkd_totals *totals = sinkd_reader_get_totals(saver->reader);
	struct outcome *outcome = saver->outcome;
	struct sinkd_error error;

	/* A stream that ended before it described the session has nothing to finish, as the summary says. */
	if (sinkd_writer_finish(saver->writer, &error) < 0 &&
	    (error.kind == SINKD_ERROR_IO || totals->bytes > 0)) {
		if (outcome->error.kind != SINKD_ERROR_IO)
			saver_fail(saver, &error);
		if (!saver->output.is_stream)
			say_error("to recover what was written, run: sinkctl convert %s%s -o ELSEWHERE",
				  saver->output.name, saver->output.with_kcore ? "/" KCORE_DATA : "");
	}
	if (*sinkd_writer_get_warning(saver->writer))
		say("warning: %s", sinkd_writer_get_warning(saver->writer));

	outcome->output = saver->output.name;
	outcome_set_totals(outcome, totals);
	saver_done(saver);
}

void saver_done(struct saver *saver)
{
	sinkd_writer_free(TAKE_PTR(saver->writer));
	sinkd_reader_free(TAKE_PTR(saver->reader));
	output_done(&saver->output);
	saver->ended = true;
}
