/* SPDX-License-Identifier: MIT */
/* The test describes its own process. */
#include "synthesize.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "record.h"
#include "testing.h"

#define EVENT_ID 77
#define COMM_NAME_AT 16
#define MMAP2_NAME_AT 72

/* The name of the mapping that holds the address, or NULL. */
static const char *find_mapping(const struct buffer *records, uintptr_t address)
{
	struct record record;

	for (size_t at = 0; at < records->size; at += record.header.size) {
		const uint64_t *words = (const uint64_t *)(records->data + at);

		assert_int_equal(record_parse((const struct perf_event_header *)words, 0, &record), 0);
		assert_true(record.header.type == PERF_RECORD_MMAP2 && record.sample.id == EVENT_ID);
		if (address - words[2] < words[3])
			return (const char *)words + MMAP2_NAME_AT;
	}
	return NULL;
}

static void only_executable_mappings_are_listed(void **state)
{
	_cleanup_close_ int proc_fd = open("/proc/self", O_PATH | O_CLOEXEC);
	_cleanup_buffer_ struct buffer records = {0};
	char *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char program[PATH_MAX];

	assert_int_equal(synthesize_mappings(&records, proc_fd, getpid(), EVENT_ID), 0);
	assert_string_equal(find_mapping(&records, (uintptr_t)find_mapping),
			    realpath("/proc/self/exe", program));
	assert_string_equal(find_mapping(&records, (uintptr_t)code), "//anon");
	assert_null(find_mapping(&records, (uintptr_t)state));
	assert_int_equal(munmap(code, 1), 0);
}

TEST(a_name_of_any_length_ends_in_its_record)
{
	_cleanup_close_ int proc_fd = open("/proc/self", O_PATH | O_CLOEXEC);

	for (const char *name = "fifteen letters"; *name != '\0'; name++) {
		_cleanup_buffer_ struct buffer records = {0};
		struct record record;

		assert_int_equal(prctl(PR_SET_NAME, name), 0);
		synthesize_names(&records, proc_fd, getpid(), EVENT_ID);
		assert_int_equal(record_parse((const struct perf_event_header *)records.data, 0, &record), 0);
		assert_int_equal(record.header.size % 8, 0);
		assert_int_equal(record.sample.tid, getpid());
		assert_string_equal((const char *)records.data + COMM_NAME_AT, name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_executable_mappings_are_listed),
		cmocka_unit_test(a_name_of_any_length_ends_in_its_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
