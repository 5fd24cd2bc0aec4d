/* SPDX-License-Identifier: MIT */
/* A binary, through the decoder: its segments, symbols, unwind table, code and lines. */
#include <sys/mman.h>

#include "fileio.h"
#include "fuzz.h"
#include "recording.h"

static void check_function(const struct sinkd_function *function, void *userdata _unused_)
{
	require(function->size > 0 && text_is_printable(function->name) &&
		text_is_printable(function->symbol));
}

static void check_line(const struct sinkd_line *line, void *userdata _unused_)
{
	require(line->number > 0 && text_is_printable(line->file));
}

static void on_event(const struct sinkd_trace_event *event, void *userdata)
{
	const struct sinkd_binary **binary = userdata;

	if (event->type != SINKD_TRACE_RANGE)
		return;
	*binary = event->from.function->binary;

	const struct sinkd_line *line = sinkd_binary_find_line(*binary, event->from.binary_address);
	require(!line || event->from.binary_address - line->address < line->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t code;
	_cleanup_close_ int file = memfd_create("binary", MFD_CLOEXEC);
	const struct sinkd_binary *binary = NULL;
	struct sinkd_decoder *decoder;
	struct sinkd_error error;
	char path[64] = "";

	code = code ?: label("_start");
	require(file >= 0 && pwrite_full(file, data, size, 0) >= 0);
	text_append(path, sizeof(path), "/proc/self/fd/%d", file);

	struct recording recording = recording_begin(path, 0, 0);
	put_sync(&recording);
	for (uint64_t i = 0; i < 32; i += 3) {
		put_start(&recording, code + 4 * i, PID, i + 1);
		put_atoms(&recording, "EENE");
	}
	recording_chunk(&recording, 100, 0);

	_cleanup_close_ int fd = recording_finish(&recording);
	require(sinkd_decoder_new(fd, &decoder, &error) == 0);
	sinkd_decoder_set_workers(decoder, 0);
	require(decode_checked(decoder, on_event, &binary, &error) == 0);
	require(!binary || (sinkd_binary_list_functions(binary, check_function, NULL, &error) == 0 &&
			    sinkd_binary_list_lines(binary, check_line, NULL, &error) == 0));
	sinkd_decoder_free(decoder);
	return 0;
}
