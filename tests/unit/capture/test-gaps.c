/* SPDX-License-Identifier: MIT */
#include "gaps.h"

#include "frame.h"
#include "testing.h"

/* Returns the text, which lasts until the next call. */
static const char *take_gap(struct frame_cursor *cursor, struct sinkd_wire_gap *ret)
{
	static char text[512];
	struct sinkd_wire_frame frame;
	struct frame_cursor payload;

	assert_int_equal(frame_next(cursor, &frame, &payload), 1);
	assert_int_equal(frame.type, SINKD_FRAME_GAP);
	memcpy(ret, payload.data, sizeof(*ret));
	(void)snprintf(text, sizeof(text), "%.*s", (int)(payload.size - ret->size), payload.data + ret->size);
	return text;
}

TEST(a_flood_becomes_one_gap_a_second)
{
	_cleanup_buffer_ struct buffer frames = {0};
	struct gaps gaps = {0};
	struct sinkd_wire_gap gap;

	for (uint32_t i = 0; i <= 1000; i++) {
		struct loss loss = {.cause = SINKD_GAP_SINK_WRAP, .cpu = i % 2, .from = 10 + i, .bytes = 2};

		gaps_add(&gaps, loss, "loss %u", i);
		gaps_put(&gaps, loss.from, false, &frames);
	}
	assert_int_equal(gaps_next_due(&gaps), 10 + GAP_INTERVAL_NSEC);
	gaps_put(&gaps, gaps_next_due(&gaps), false, &frames);
	assert_int_equal(gaps_next_due(&gaps), UINT64_MAX);

	struct frame_cursor cursor = {frames.data, frames.size};
	assert_string_equal(take_gap(&cursor, &gap), "loss 0");
	assert_int_equal(gap.cpu, 0);
	assert_string_equal(take_gap(&cursor, &gap), "loss 1 (1000 times)");
	assert_int_equal(gap.cpu, SINKD_CPU_ANY);
	assert_int_equal(gap.monotonic_nsec, 11);
	assert_int_equal(gap.duration_nsec, 999);
	assert_int_equal(gap.bytes, 2000);
	assert_int_equal(cursor.size, 0);
}

TEST(a_stop_brings_out_every_kind_apart)
{
	_cleanup_buffer_ struct buffer frames = {0};
	struct gaps gaps = {0};
	struct sinkd_wire_gap gap;

	gaps_add(&gaps, (struct loss){.cause = SINKD_GAP_SINK_RACE}, "first");
	gaps_put(&gaps, 1, false, &frames);
	frames.size = 0;
	gaps_add(&gaps, (struct loss){.cause = SINKD_GAP_SINK_RACE}, "known");
	gaps_add(&gaps, (struct loss){.cause = SINKD_GAP_SINK_RACE, .possible = true}, "possible");
	gaps_put(&gaps, 2, true, &frames);

	struct frame_cursor cursor = {frames.data, frames.size};
	assert_string_equal(take_gap(&cursor, &gap), "known");
	assert_int_equal(gap.flags, 0);
	assert_string_equal(take_gap(&cursor, &gap), "possible");
	assert_int_equal(gap.flags, SINKD_GAP_POSSIBLE);
}

TEST(a_lasting_gap_comes_once_and_then_with_every_snapshot)
{
	_cleanup_buffer_ struct buffer frames = {0};
	struct gaps gaps = {0};
	struct sinkd_wire_gap gap;

	for (uint64_t second = 1; second < 5; second++) {
		gaps_add_lasting(&gaps, "missing");
		gaps_put(&gaps, second * NSEC_PER_SEC, second > 2, &frames);
	}

	struct frame_cursor cursor = {frames.data, frames.size};
	for (int i = 0; i < 3; i++) {
		assert_string_equal(take_gap(&cursor, &gap), "missing");
		assert_true(gap.cause == SINKD_GAP_LEFT_OUT && gap.flags == SINKD_GAP_POSSIBLE);
	}
	assert_int_equal(cursor.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_becomes_one_gap_a_second),
		cmocka_unit_test(a_stop_brings_out_every_kind_apart),
		cmocka_unit_test(a_lasting_gap_comes_once_and_then_with_every_snapshot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
