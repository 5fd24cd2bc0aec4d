/* SPDX-License-Identifier: MIT */
/* A stream through the reader and the perf.data writer, or an unfinished perf.data through its repair. */
#include "fuzz.h"

#include <sys/mman.h>

#include <sinkd/sinkd.h>

#include "fileio.h"

/* With the cache, the writer would open the paths that the input names. */
#define FLAGS SINKD_WRITE_NO_BUILD_ID_CACHE

DEFINE_CLEANUP(struct sinkd_totals *, sinkd_totals_free)
#define _cleanup_totals_ _cleanup_(sinkd_totals_freep)

static volatile uint8_t sink;

static void touch(const uint8_t *bytes, size_t size)
{
	if (size > 0)
		sink = bytes[0] ^ bytes[size - 1];
}

/* Follows every pointer, as a decoder would. */
static void inspect(const struct sinkd_frame *frame, const struct sinkd_maps *maps)
{
	touch(frame->records, frame->records_size);
	for (size_t i = 0; i < frame->n_mappings; i++) {
		const struct sinkd_mapping *mapping = frame->mappings[i];

		touch((const uint8_t *)mapping->path, strlen(mapping->path) + 1);
		touch(mapping->build_id, mapping->build_id_size);
		(void)sinkd_maps_find(maps, mapping->tid, mapping->address);
	}
	if (frame->chunk) {
		touch(frame->chunk->data, frame->chunk->size);
		for (size_t i = 0; i < frame->chunk->n_sources; i++)
			require(frame->chunk->tracers[i]->cpu == frame->chunk->sources[i].cpu);
	}
	require(!frame->gap || text_is_printable(frame->gap->message));
	require(!frame->end || text_is_printable(frame->end->message));
}

static struct sinkd_totals read_all(int fd)
{
	struct sinkd_maps *maps = sinkd_maps_new();
	const struct sinkd_frame *frame;
	struct sinkd_reader *reader;
	struct sinkd_error error;
	int r;

	require(sinkd_reader_new(fd, &reader, NULL) >= 0);
	while ((r = sinkd_reader_next(reader, &frame, &error)) > 0 &&
	       sinkd_maps_update(maps, frame, NULL) >= 0)
		inspect(frame, maps);

	struct sinkd_totals totals = *sinkd_reader_get_totals(reader);
	/* A stream that is not whole never passes for complete. */
	require(r >= 0 || (text_is_printable(error.message) && totals.completeness == SINKD_GAPS));
	sinkd_reader_free(reader);
	sinkd_maps_free(maps);
	return totals;
}

static struct sinkd_totals *convert(int from, int to)
{
	struct sinkd_totals *totals = NULL;
	struct sinkd_error error;

	require(lseek(from, 0, SEEK_SET) == 0);
	if (sinkd_convert(from, to, FLAGS, &totals, &error) < 0)
		require(error.message[0] != '\0' && text_is_printable(error.message));
	return totals;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int input = memfd_create("input", 0), output = memfd_create("output", 0),
			    copy = memfd_create("copy", 0);

	require(pwrite_full(input, data, size, 0) == 0);
	struct sinkd_totals read = read_all(input);
	_cleanup_totals_ struct sinkd_totals *written = convert(input, output);
	if (!written)
		return 0;
	require(read.chunks == 0 || (written->chunks == read.chunks && written->bytes == read.bytes));

	/* Whatever we wrote, we can read again, and it has all the chunks. */
	_cleanup_totals_ struct sinkd_totals *again = convert(output, copy);
	require(written->chunks == 0 || (again && again->chunks == written->chunks));
	return 0;
}
