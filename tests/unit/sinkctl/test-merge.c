/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <ctype.h>

#include "merge.h"

#define CHUNK_BYTES 16

/*
 * Streams are spelled a frame to a letter. A digit is a SEGMENT of that generation, and a to m are the
 * successive chunks of CPU 0, n to z those of CPU 1. R is RECORDS, W a WINDOW, G a GAP, S a slow
 * reader's GAP, and E the END.
 */
static void put_frame(struct buffer *stream, char letter)
{
	struct sinkd_wire_segment segment = {.size = sizeof(segment), .generation = (uint32_t)(letter - '0')};
	struct sinkd_wire_gap gap = {.size = sizeof(gap), .cause = letter == 'S' ? SINKD_GAP_SLOW_READER : 0};
	struct sinkd_wire_chunk chunk = {
		.size = sizeof(chunk),
		.aux_offset = (uint64_t)(letter - 'a') % 13 * CHUNK_BYTES,
		.aux_size = CHUNK_BYTES,
		.sample.cpu = letter >= 'n',
	};

	if (isdigit(letter))
		frame_put(stream, SINKD_FRAME_SEGMENT, &segment, sizeof(segment), NULL);
	else if (islower(letter))
		frame_put(stream, SINKD_FRAME_CHUNK, &chunk, sizeof(chunk), "sixteen bytes...");
	else if (letter == 'W')
		frame_put(stream, SINKD_FRAME_WINDOW, &gap, sizeof(gap), NULL);
	else if (letter == 'G' || letter == 'S')
		frame_put(stream, SINKD_FRAME_GAP, &gap, sizeof(gap), NULL);
	else
		frame_put(stream, letter == 'R' ? SINKD_FRAME_RECORDS : SINKD_FRAME_END, &gap, sizeof(gap),
			  NULL);
}

static void spell(struct buffer *stream, const char *letters)
{
	frame_put_stream_header(stream);
	for (; *letters; letters++)
		put_frame(stream, *letters);
}

static int add(struct merge *merge, const char *letters, struct buffer *stream)
{
	_cleanup_buffer_ struct buffer snapshot = {0};

	spell(&snapshot, letters);
	return merge_add(merge, &snapshot, stream);
}

static void assert_merged(const char *first, const char *second, const char *letters)
{
	_cleanup_buffer_ struct buffer stream = {0}, expected = {0};
	struct merge merge = {0};

	assert_int_equal(add(&merge, first, &stream), 0);
	assert_int_equal(add(&merge, second, &stream), 0);
	spell(&expected, letters);
	assert_int_equal(stream.size, expected.size);
	assert_memory_equal(stream.data, expected.data, expected.size);
}

TEST(an_overlap_is_taken_once)
{
	assert_merged("1RanbE", "1GnbRocE", "1RanbRoc");
	assert_merged("1abRGE", "1GbRGRcE", "1abRGRc");
	assert_merged("1abRE", "1abRE", "1abR");
}

static enum sinkd_completeness completeness_of(const char *first, const char *second)
{
	_cleanup_buffer_ struct buffer stream = {0};
	struct merge merge = {0};

	assert_ok(add(&merge, first, &stream));
	assert_ok(add(&merge, second, &stream));
	return merge.totals.completeness;
}

TEST(a_hole_is_a_gap)
{
	assert_int_equal(completeness_of("1abRE", "1RdE"), SINKD_GAPS);
	assert_int_equal(completeness_of("1abE", "2cE"), SINKD_GAPS);
	assert_int_equal(completeness_of("1abE", "1cE"), SINKD_POSSIBLE_GAPS);
}

TEST(offsets_start_afresh_in_a_new_generation)
{
	assert_merged("1abE", "1GbG2aE", "1abG2a");
	assert_merged("1b2aE", "1b2abE", "1b2ab");
}

TEST(a_snapshot_that_was_cut_short_adds_nothing)
{
	_cleanup_buffer_ struct buffer stream = {0};
	struct merge merge = {0};

	assert_int_equal(add(&merge, "1ab", &stream), -EBADMSG);
	assert_int_equal(stream.size, 0);
}

TEST(the_totals_count_what_was_taken)
{
	_cleanup_buffer_ struct buffer stream = {0};
	struct merge merge = {0};

	assert_int_equal(add(&merge, "1abE", &stream), 0);
	assert_int_equal(add(&merge, "1GbcE", &stream), 0);
	assert_int_equal(merge.totals.completeness, SINKD_COMPLETE);
	assert_int_equal(add(&merge, "1efE", &stream), 0);
	assert_int_equal(merge.totals.completeness, SINKD_GAPS);
	assert_int_equal(merge.totals.gaps, 1);
	assert_int_equal(merge.totals.bytes, 5 * CHUNK_BYTES);
}

TEST(a_loss_while_reading_is_no_duplicate)
{
	assert_merged("1abRRE", "1abS1eE", "1abRRS1e");
	assert_int_equal(completeness_of("1abRE", "1bSE"), SINKD_GAPS);
	assert_merged("1abcE", "1aS1cdE", "1abcd");
}

TEST(after_an_empty_snapshot_the_trace_must_be_there_from_its_start)
{
	assert_int_equal(completeness_of("1RE", "1RWanbE"), SINKD_COMPLETE);
	assert_int_equal(completeness_of("1RE", "1RE"), SINKD_COMPLETE);
	assert_int_equal(completeness_of("1RE", "1dE"), SINKD_GAPS);
	assert_int_equal(completeness_of("1RE", "1WaoE"), SINKD_GAPS);
	assert_int_equal(completeness_of("1WE", "1nE"), SINKD_POSSIBLE_GAPS);
}

TEST(a_snapshot_is_cut_to_its_size_from_the_front)
{
	_cleanup_buffer_ struct buffer stream = {0}, expected = {0};
	struct merge merge = {.size_max = 2 * CHUNK_BYTES + 5};

	assert_ok(add(&merge, "1GaRbcdE", &stream));
	spell(&expected, "1Rcd");
	assert_int_equal(stream.size, expected.size);
	assert_memory_equal(stream.data, expected.data, expected.size);
	assert_int_equal(merge.totals.completeness, SINKD_COMPLETE);

	assert_ok(add(&merge, "1bcdefE", &stream));
	assert_int_equal(merge.totals.completeness, SINKD_COMPLETE);
	assert_ok(add(&merge, "1fghiE", &stream));
	assert_int_equal(merge.totals.completeness, SINKD_GAPS);
	assert_int_equal(merge.totals.bytes, 6 * CHUNK_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_overlap_is_taken_once),
		cmocka_unit_test(a_hole_is_a_gap),
		cmocka_unit_test(a_snapshot_is_cut_to_its_size_from_the_front),
		cmocka_unit_test(offsets_start_afresh_in_a_new_generation),
		cmocka_unit_test(a_snapshot_that_was_cut_short_adds_nothing),
		cmocka_unit_test(the_totals_count_what_was_taken),
		cmocka_unit_test(a_loss_while_reading_is_no_duplicate),
		cmocka_unit_test(after_an_empty_snapshot_the_trace_must_be_there_from_its_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
