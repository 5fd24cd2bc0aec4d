/* SPDX-License-Identifier: MIT */
/*
 * usage: convert-synthetic CASE FILE, or convert-synthetic record [WORD...] >STREAM
 * Converts a synthetic stream. The script "decode" knows what each case holds.
 */
#include <err.h>
#include <fcntl.h>

#include "synthetic.h"

static void calls_on_each_cpu(struct synthetic *stream, unsigned cpus, unsigned calls)
{
	stream->cpus = cpus;
	put_segment(stream);
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		put_calls(stream, cpu, 0x10 + 2 * (cpu % stream->cpus_per_sink), calls);
}

static void trbe(struct synthetic *stream)
{
	*stream = (struct synthetic){
		.ete = true, .raw = true, .cpus_per_sink = 1, .virtual_time = true, .time_conv = true};
	calls_on_each_cpu(stream, 4, 2000);
}

static void trbe_144(struct synthetic *stream)
{
	*stream = (struct synthetic){.ete = true, .raw = true, .cpus_per_sink = 1};
	calls_on_each_cpu(stream, 144, 5);
}

static void ete_formatted(struct synthetic *stream)
{
	*stream = (struct synthetic){.ete = true, .cpus_per_sink = 4};
	calls_on_each_cpu(stream, 4, 25);
}

static void no_time_conv(struct synthetic *stream)
{
	*stream = (struct synthetic){.virtual_time = true, .cpus_per_sink = 4};
	calls_on_each_cpu(stream, 4, 25);
}

/* Each sink hands out the same trace IDs. */
static void same_ids(struct synthetic *stream)
{
	stream->cpus_per_sink = 2;
	calls_on_each_cpu(stream, 8, 3001);
}

static void same_ids_144(struct synthetic *stream)
{
	stream->cpus_per_sink = 16;
	calls_on_each_cpu(stream, 144, 5);
}

static void some_cpus(struct synthetic *stream)
{
	stream->cpus = 8;
	put_segment(stream);
	put_calls(stream, 6, 0x1c, 60);
	put_calls(stream, 3, 0x16, 40);
}

/* A lagging reader's repeat, then a grant with other event ids, and the trace IDs swapped. */
static void regrant(struct synthetic *stream)
{
	put_gap(stream, SINKD_GAP_LATE_READER, 0, NULL);
	put_segment(stream);
	put_calls(stream, 0, 0x10, 10);
	put_samples(stream, 3);
	put_gap(stream, SINKD_GAP_SLOW_READER, 0, NULL);
	put_segment(stream);
	put_calls(stream, 1, 0x12, 20);
	put_gap(stream, SINKD_GAP_YIELDED, 0, NULL);
	stream->generation++;
	put_segment(stream);
	put_calls(stream, 0, 0x12, 30);
	put_calls(stream, 1, 0x10, 40);
	put_samples(stream, 4);
}

static void many_chunks(struct synthetic *stream)
{
	put_segment(stream);
	for (unsigned i = 0; i < 20000; i++) {
		unsigned cpu = i % (i < 1000 ? 3 : 4);

		put_samples(stream, 1);
		put_calls(stream, cpu, 0x10 + 2 * cpu, 2);
	}
}

/* After the exec, a library lands on the old program so that perf would find false calls in it. */
static void exec_overlap(struct synthetic *stream)
{
	put_segment(stream);
	put_calls(stream, 0, 0x10, 50);
	put_exec(stream, TICKS_PID);
	stream->shift = 0x100000;
	put_mapping(stream, TICKS_PID, TICKS_ADDRESS + stream->shift, TICKS_PATH, ticks_build_id);
	put_mapping(stream, TICKS_PID, TICKS_ADDRESS + 4, TICKS_PATH, ticks_build_id);
	put_calls(stream, 0, 0x10, 70);
	put_exit(stream, TICKS_PID);
}

static void triggered(struct synthetic *stream)
{
	struct sinkd_wire_trigger trigger = {sizeof(trigger), SINKD_TRIGGER_CRASH, 1,
					     TICKS_PID,       TICKS_PID,           .signal = 11};

	stream->cpus_per_sink = 4;
	frame_put_stream_header(&stream->bytes);
	frame_put(&stream->bytes, SINKD_FRAME_TRIGGER, &trigger, sizeof(trigger), "crash");
	calls_on_each_cpu(stream, 4, 25);
}

static void no_trace(struct synthetic *stream)
{
	put_segment(stream);
}

static void no_segment(struct synthetic *stream _unused_)
{
}

static const struct {
	const char *name;
	void (*build)(struct synthetic *stream);
} cases[] = {
	{"trbe", trbe},
	{"trbe-144", trbe_144},
	{"ete-formatted", ete_formatted},
	{"no-time-conv", no_time_conv},
	{"same-ids", same_ids},
	{"same-ids-144", same_ids_144},
	{"some-cpus", some_cpus},
	{"regrant", regrant},
	{"many-chunks", many_chunks},
	{"triggered", triggered},
	{"no-trace", no_trace},
	{"no-segment", no_segment},
	{"cut-short", some_cpus},
	{"revoked", some_cpus},
	{"exec-overlap", exec_overlap},
};

/* Records a stream as a program on the traced machine would, to standard output. */
static int record_locally(void)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct sinkd_reader *reader;
	struct sinkd_writer *writer;

	some_cpus(&stream);
	put_end(&stream, SINKD_REASON_RELEASED, NULL);
	if (sinkd_reader_new(file_of(stream.bytes.data, stream.bytes.size), &reader, NULL) < 0)
		return EXIT_FAILURE;

	sinkd_reader_set_local(reader);
	int r = sinkd_writer_new(reader, STDOUT_FILENO, SINKD_WRITE_STREAM, &writer, NULL);
	sinkd_reader_free(reader);
	if (r < 0)
		return EXIT_FAILURE;
	r = sinkd_writer_run(writer, NULL);
	sinkd_writer_free(writer);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	_cleanup_synthetic_ struct synthetic stream = {0};
	struct sinkd_error error;

	if (argc > 1 && streq(argv[1], "record"))
		return record_locally();
	for (size_t i = 0; argc == 3 && i < ELEMENTSOF(cases); i++) {
		if (!streq(cases[i].name, argv[1]))
			continue;

		cases[i].build(&stream);
		if (streq(argv[1], "cut-short"))
			stream.bytes.size -= 24;
		else
			put_end(&stream,
				streq(argv[1], "revoked") ? SINKD_REASON_REVOKED : SINKD_REASON_RELEASED,
				NULL);

		if (sinkd_convert(file_of(stream.bytes.data, stream.bytes.size),
				  open(argv[2], O_RDWR | O_CREAT, 0600), 0, NULL, &error) < 0)
			errx(EXIT_FAILURE, "%s", error.message);
		return EXIT_SUCCESS;
	}
	errx(EXIT_FAILURE, "give a known case and a file");
}
