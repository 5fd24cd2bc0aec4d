/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "fixture.h"
#include "ids.h"

static uint64_t first_id(const struct scratch *dir)
{
	_cleanup_(ids_done) struct ids ids;

	ids_init(&ids, dir->path);
	return ids_take(&ids);
}

TEST(ids_go_on_after_a_restart)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();

	assert_int_equal(first_id(&dir), 1);
	assert_int_equal(first_id(&dir), 2);
}

TEST(an_empty_file_means_that_no_id_was_given_out)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();

	scratch_write(&dir, "next-lease-id", "");
	assert_int_equal(first_id(&dir), 1);
	assert_int_equal(first_id(&dir), 2);
}

TEST(a_damaged_file_never_repeats_an_id)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();

	scratch_write(&dir, "next-lease-id", "12x\n");
	assert_true(first_id(&dir) > UINT32_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_go_on_after_a_restart),
		cmocka_unit_test(an_empty_file_means_that_no_id_was_given_out),
		cmocka_unit_test(a_damaged_file_never_repeats_an_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
