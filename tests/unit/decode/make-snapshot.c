/* SPDX-License-Identifier: MIT */
/*
 * usage: make-snapshot KIND TID TIME [NAME]
 * Writes a stream that a trigger kept. The thread PID calls leaf() four times, with a breakpoint there that
 * it hits at 10, 20, 30 and 40 us. Another thread runs after it. With COARSE set, the trace has no
 * timestamps.
 * With FAULTS set, the hits are instruction faults, as on the virtual board.
 */
#include <sys/sendfile.h>

#include "frame.h"
#include "names.h"
#include "recording.h"

#define EXCEPTION_BREAKPOINT 6
#define EXCEPTION_INSTRUCTION_FAULT 11

static bool coarse;

static void start_at(struct recording *recording, const char *place, uint32_t tid, uint64_t time)
{
	put_start(recording, label(place), tid, coarse ? 0 : time);
}

static void put_calls(struct recording *recording)
{
	recording_switch(recording, 1, 0, PID + 1);
	put_sync(recording);
	start_at(recording, "_start", PID, 1000);
	put_atoms(recording, "E");
	for (uint64_t time = 10000; time <= 40000; time += 10000) {
		put_atoms(recording, "E");
		put_exception(recording,
			      getenv("FAULTS") ? EXCEPTION_INSTRUCTION_FAULT : EXCEPTION_BREAKPOINT,
			      label("leaf"));
		if (!coarse)
			put_timestamp(recording, time);
		start_at(recording, "leaf", PID, time + 2000);
		put_target(recording, label("after_leaf"));
		put_target(recording, label("awkward"));
		put_target(recording, label("after_pointer"));
		put_atoms(recording, "NNE");
	}
	start_at(recording, "spin", PID + 1, 50000);
	put_atoms(recording, "EEE");
	recording_chunk(recording, 60000, 0);
}

int main(int argc, char **argv)
{
	struct recording recording = recording_begin(PROGRAM, 0, 0);
	_cleanup_buffer_ struct buffer stream = {0};

	if (argc < 4)
		return EXIT_FAILURE;
	coarse = getenv("COARSE");

	enum sinkd_trigger_kind kind = trigger_kind_from_name(argv[1]);
	struct sinkd_wire_trigger trigger = {
		.size = sizeof(trigger),
		.kind = kind,
		.number = 7,
		.pid = PID,
		.tid = (uint32_t)strtoul(argv[2], NULL, 10),
		.signal = kind == SINKD_TRIGGER_CRASH ? 11 : 0,
		.address = kind == SINKD_TRIGGER_CRASH ? 0 : label("leaf"),
		.time = strtoull(argv[3], NULL, 10),
		.realtime_nsec = UINT64_C(1000000000250000000),
		.duration_nsec = kind == SINKD_TRIGGER_SLOW ? 1500000 : 0,
	};
	frame_put_stream_header(&stream);
	size_t header_size = stream.size;
	frame_put(&stream, SINKD_FRAME_TRIGGER, &trigger, sizeof(trigger), argv[4] ?: argv[1]);

	put_calls(&recording);
	_cleanup_close_ int fd = recording_finish(&recording);
	return write(STDOUT_FILENO, stream.data, stream.size) < 0 ||
	       sendfile(STDOUT_FILENO, fd, &(off_t){(off_t)header_size}, MIB) <= 0;
}
