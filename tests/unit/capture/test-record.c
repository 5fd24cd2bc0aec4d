/* SPDX-License-Identifier: MIT */
#include "record.h"

#include "testing.h"

struct aux_record {
	struct perf_event_header header;
	struct record_aux aux;
	struct sinkd_wire_sample_id sample;
};

static struct aux_record aux_at(uint64_t time, uint64_t offset)
{
	return (struct aux_record){
		.header = {.type = PERF_RECORD_AUX, .size = sizeof(struct aux_record)},
		.aux = {.offset = offset},
		.sample = {.time = time},
	};
}

TEST(a_short_record_is_refused)
{
	struct aux_record bytes = aux_at(1, 0);
	struct record record;

	for (bytes.header.size = 0; bytes.header.size < sizeof(bytes); bytes.header.size++)
		assert_int_equal(record_parse(&bytes.header, 0, &record), -EBADMSG);
	assert_int_equal(record_parse(&bytes.header, 0, &record), 0);
	assert_false(record_is_deliverable(&record, true));
}

TEST(a_sample_that_skidded_into_the_kernel_is_withheld)
{
	struct {
		struct perf_event_header header;
		uint64_t id, ip, pid_and_tid, time, cpu, period;
	} bytes = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(bytes)}, .ip = 0x400000, .time = 9};
	struct record record;

	record_set_id((uint8_t *)&bytes, 42);
	assert_int_equal(record_parse(&bytes.header, 3, &record), 0);
	assert_true(record.sample.id == 42 && record.sample.time == 9 && record.sample.cpu == 3);
	assert_true(record_is_deliverable(&record, false));

	record.ip = UINT64_C(0xffff800080001000);
	assert_false(record_is_deliverable(&record, false));
	assert_true(record_is_deliverable(&record, true));
}

TEST(the_backlog_merges_rings_and_keeps_what_is_past_the_horizon)
{
	_cleanup_(backlog_done) struct backlog backlog = {0};
	const uint64_t times[] = {30, 50, 10, 30, 40};
	const uint64_t order[] = {2, 0, 3};

	for (unsigned i = 0; i < ELEMENTSOF(times); i++) {
		struct aux_record bytes = aux_at(times[i], i);

		assert_int_equal(backlog_add(&backlog, &bytes.header, i / 2), 0);
	}
	assert_int_equal(backlog_sort(&backlog, 30), ELEMENTSOF(order));
	for (size_t i = 0; i < ELEMENTSOF(order); i++)
		assert_int_equal(backlog_at(&backlog, i)->aux.offset, order[i]);

	backlog_drop(&backlog, ELEMENTSOF(order));
	assert_int_equal(backlog_sort(&backlog, backlog.newest), 2);
	struct aux_record last = aux_at(50, 1);
	assert_memory_equal(backlog.bytes.data + backlog_at(&backlog, 1)->position, &last, sizeof(last));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_record_is_refused),
		cmocka_unit_test(a_sample_that_skidded_into_the_kernel_is_withheld),
		cmocka_unit_test(the_backlog_merges_rings_and_keeps_what_is_past_the_horizon),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
