/* SPDX-License-Identifier: MIT */
#include "attr.h"

#include "testing.h"

static struct spec spec;

TEST(user_trace_asks_for_nothing_from_the_kernel)
{
	spec = (struct spec){.user = true, .samples = {{.user = true, .period = 7}}, .n_samples = 1};

	assert_false(role_is_used(&spec, ROLE_SAMPLE + 1));
	for (enum role role = 0; role < ROLES; role++) {
		if (role == ROLE_CRASH && !role_is_used(&spec, role))
			continue;

		struct perf_event_attr attr = attr_build(&spec, role, NULL).perf;

		assert_true(attr.disabled && attr.exclude_kernel && attr.exclude_hv);
		assert_false(attr.exclude_user); /* with both, the driver traces the kernel */
		assert_false(attr.ksymbol || attr.text_poke || attr.bpf_event || attr.mmap_data);
		assert_int_equal(attr.sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD,
				 PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
					 PERF_SAMPLE_IDENTIFIER);
	}
}

TEST(the_trace_event_names_its_sink_and_grows_only_for_config3)
{
	spec = (struct spec){.kernel = true, .pmu_type = 9, .config = {1, 2, UINT64_C(3) << 32}};

	union attr attr = attr_build(&spec, ROLE_TRACE, &(struct spec_route){.sink_id = 0xabcd});
	assert_int_equal(attr.perf.type, 9);
	assert_int_equal(attr.perf.config2, UINT64_C(0x30000abcd));
	assert_int_equal(attr.perf.size, 128);
	assert_true(attr.perf.exclude_user && !attr.perf.exclude_kernel);

	spec.config[3] = 5;
	attr = attr_build(&spec, ROLE_TRACE, NULL);
	assert_int_equal(attr.perf.size, 136);
	assert_int_equal(attr.words[16], 5);
}

TEST(filters_name_files_by_fd)
{
	char text[FILTER_TEXT_MAX];

	spec = (struct spec){
		.filters = {{.kind = FILTER_START, .offset = 0x10},
			    {.kind = FILTER_RANGE, .offset = 0x20, .size = 0x30, .has_file = true}},
		.n_filters = 2,
	};
	attr_format_filters(&spec, 7, text);
	assert_string_equal(text, "start 0x10,filter 0x20/0x30@/proc/self/fd/8");

	FOREACH_ELEMENT(filter, spec.filters)
		*filter = (struct spec_filter){.offset = UINT64_MAX, .size = UINT64_MAX, .has_file = true};
	spec.n_filters = FILTERS_MAX;
	attr_format_filters(&spec, 7, text);
	assert_string_equal(strrchr(text, '@'), "@/proc/self/fd/14");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(user_trace_asks_for_nothing_from_the_kernel),
		cmocka_unit_test(the_trace_event_names_its_sink_and_grows_only_for_config3),
		cmocka_unit_test(filters_name_files_by_fd),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
