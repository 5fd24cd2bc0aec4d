/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <sys/stat.h>

#include "clock.h"
#include "config.h"
#include "fixture.h"

static struct policy policy;
static struct failure failure;
static unsigned n_cpus = 4;

static int parse(const char *text)
{
	policy_done(&policy);
	return config_parse((struct config_source){.path = "f", .n_cpus = n_cpus}, text, strlen(text),
			    &policy, &failure);
}

static const struct limits *limits_of(const char *text, uid_t uid)
{
	if (parse(text) < 0)
		fail_msg("%s", failure.message);
	return policy_limits(&policy, uid);
}

#define LIMITS(json) limits_of("{\"limits\": {" json "}}", 0)

TEST(built_in_limits)
{
	const struct limits expected = {4,
					8,
					256 * MIB,
					32 * MIB,
					5 * USEC_PER_MINUTE,
					10 * USEC_PER_SEC,
					USEC_PER_HOUR,
					10 * USEC_PER_MINUTE};

	assert_memory_equal(limits_of("{}", 0), &expected, sizeof(expected));
	assert_string_equal(policy.group_name, "sinkd");
}

TEST(memory_and_logs_follow_the_machine_unless_they_are_given)
{
	n_cpus = 8;
	assert_int_equal(LIMITS("")->memory, GIB);
	assert_int_equal(LIMITS("")->log_size, 128 * MIB);
	n_cpus = 144;
	assert_int_equal(LIMITS("")->memory, 8 * GIB);
	assert_int_equal(LIMITS("")->log_size, 256 * MIB);
	assert_int_equal(LIMITS("\"memory\": \"256M\"")->log_size, 32 * MIB);
	assert_int_equal(limits_ring_budget(LIMITS("\"memory\": \"256M\"")), 64 * MIB);
	assert_int_equal(
		limits_of("{\"limits\": {\"log-size\": \"1M\"}, \"users\": {\"7\": {\"leases\": 1}}}", 7)
			->log_size,
		MIB);
	n_cpus = 4;
}

TEST(the_example_spells_out_the_built_in_limits)
{
	struct policy example, defaults;
	char path[] = SOURCE_DIR "/docs/sinkd.json";

	config_defaults(0, &defaults);
	if (config_load((struct config_source){.path = path}, &example, &failure) < 0)
		fail_msg("%s", failure.message);
	assert_memory_equal(&example.limits, &defaults.limits, sizeof(defaults.limits));
	policy_done(&example);
}

TEST(values_as_people_write_them)
{
	assert_int_equal(LIMITS("\"memory\": \"1.5 GiB\"")->memory, 1536 * MIB);
	assert_int_equal(LIMITS("\"log-size\": \"16M\"")->log_size, 16 * MIB);
	assert_int_equal(LIMITS("\"log-size\": 1e6")->log_size, 1000000);
	assert_int_equal(LIMITS("\"memory\": \"unlimited\"")->memory, UINT64_MAX);
	assert_int_equal(LIMITS("\"leases\": \" Infinity \"")->leases, UINT64_MAX);
	assert_int_equal(LIMITS("\"leases\": \"12\"")->leases, 12);
	assert_int_equal(LIMITS("\"leases\": 0")->leases, 0);
	assert_int_equal(LIMITS("\"contested-time\": \"30s\"")->contested_usec, 30 * USEC_PER_SEC);
	assert_int_equal(LIMITS("\"contested-time\": 30")->contested_usec, 30 * USEC_PER_SEC);
	assert_int_equal(LIMITS("\"retention-time\": 0.3")->retention_usec, 300 * USEC_PER_MSEC);
	assert_int_equal(LIMITS("\"detached-time\": \"infinity\"")->detached_usec, USEC_INFINITY);
	assert_int_equal(limits_of("\xef\xbb\xbf{\r\n\t\"limits\": {\"readers\": 2}\r\n}\r\n", 0)->readers,
			 2);
}

TEST(users_inherit_whatever_the_order)
{
	const char *text = "{\"users\": {\"root\": {\"leases\": 9}, \"4242\": {\"memory\": \"16M\"}},"
			   " \"limits\": {\"leases\": 2, \"readers\": 3}}";

	assert_int_equal(limits_of(text, 0)->leases, 9);
	assert_int_equal(limits_of(text, 0)->readers, 3);
	assert_int_equal(limits_of(text, 7)->leases, 2);
	assert_int_equal(limits_of(text, 4242)->log_size, 8 * MIB);
}

TEST(keys_in_any_letter_case)
{
	const char *text =
		"{\"Limits\": {\"LEASES\": 2}, \"USERS\": {\"7\": {\"Log-Size\": \"1M\"}}, \"Group\": 0}";

	assert_int_equal(limits_of(text, 0)->leases, 2);
	assert_int_equal(limits_of(text, 7)->log_size, MIB);
	assert_string_equal(policy.group_name, "root");
}

TEST(the_printed_values_load_as_the_same_settings)
{
	const struct limits before =
		*limits_of("{\"limits\": {\"leases\": \"unlimited\", \"log-size\": 1234567}, "
			   "\"users\": {\"7\": {\"contested-time\": 61.000007}}}",
			   7);
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	assert_ok(config_print(&policy, file));
	assert_ok(fclose(file));
	assert_contains(text, "\"retention-time\": \"10 min\"");
	assert_memory_equal(limits_of(text, 7), &before, sizeof(before));
}

TEST(group_by_name_or_number)
{
	assert_ok(parse("{\"group\": \"root\"}"));
	assert_true(policy.has_group && policy.group == 0);
	assert_ok(parse("{\"group\": 0}"));
	assert_string_equal(policy.group_name, "root");
	assert_ok(parse("{\"group\": \"424242\"}"));
	assert_true(policy.has_group && policy.group == 424242);
}

TEST(a_fault_is_named_by_its_key_or_its_line_and_column)
{
	static const char *const cases[][2] = {
		{"{\n\"limts\": {}}", "f: limts: unknown key; valid keys: group, limits, users"},
		{"{\"limits\": {\n\"leases\": 1,\r\n\"lease\"\n: 1}}",
		 "f: limits.lease: unknown key; valid keys: leases, readers"},
		{"{\"limits\": {\"leases\": 1},\n\"users\": {\n\"1\": {\"leases\": 1},\n\"2\": {\"leases\": -1}}}",
		 "f: users.2.leases: expected a whole number"},
		{"{\"limits\": {\"leases\": 1,\n\"leases\": 2}}",
		 "f:2:8: duplicate object key near '\"leases\"'; keep one"},
		{"{\"users\": {\"root\": {},\n\"0\": {}}}", "f: users.0: duplicate entry for uid 0"},
		{"{\"users\": {\n\"a\\\":\\nb\": {}}}", "f: users.a\":\\x0ab: no such user"},
		{"{\"users\": {\"4294967295\": {}}}", "no such user"},
		{"{\"limits\": {\"leases\": 1, \"Leases\": 2}}", "f: limits.Leases: duplicate key"},
		{"{\"users\": {}, \"USERS\": {}}", "f: USERS: duplicate key"},
		{"{\"users\": []}", "f: users: expected an object"},
		{"{\"limits\": 4}", "f: limits: expected an object"},
		{"{\"group\": \"no-such-group\"}", "f: group: no such group"},
		{"{\"group\": true}", "f: group: expected"},
		{"{\"limits\": {\"leases\": 1.5}}", "limits.leases: expected"},
		{"{\"limits\": {\"leases\": null}}", "limits.leases: expected"},
		{"{\"limits\": {\"memory\": \"16 parsecs\"}}", "limits.memory: expected a size"},
		{"{\"limits\": {\"memory\": 256}}", "limits.memory: expected a size of 1M or more"},
		{"{\"limits\": {\"log-size\": \"unlimited\"}}", "limits.log-size: expected a size from"},
		{"{\"limits\": {\n\"log-size\": \"1G\",\n\"leases\": 1}}",
		 "f: limits.log-size: no lease would fit"},
		{"{\"limits\": {\"slice-time\": 0.05}}",
		 "limits.slice-time: expected a time of 100ms or more"},
		{"{\"limits\": {\"detached-time\": 0}}", "limits.detached-time: expected a time above 0"},
		{"{\"limits\": {\"contested-time\": 9223372036854775807}}",
		 "limits.contested-time: expected"},
		{"{\"limits\": {\n\"memory\": 16M}}", "f:2:13: "},
		{"{\n// note\n}", "JSON has no comments"},
		{"{\"limits\": {},\n}",
		 "f:2:1: string or '}' expected near '}'; JSON has no comments, no comma before"},
		{"\xff\xfe{", "save the file as UTF-8"},
		{"[]", "f: expected an object"},
		{"", "write {}"},
		{" \n", "write {}"},
	};

	FOREACH_ELEMENT(pair, cases) {
		policy.limits.leases = 77;
		assert_int_equal(parse((*pair)[0]), -EINVAL);
		assert_contains(failure.message, (*pair)[1]);
		assert_int_equal(policy.limits.leases, 77);
	}
}

TEST(files_that_cannot_be_read)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();
	const char *path = SCRATCH_PATH(&dir, "sinkd.json");

	assert_int_equal(config_load((struct config_source){.path = path}, &policy, &failure), -ENOENT);
	assert_ok(mkfifo(path, 0600));
	assert_int_equal(config_load((struct config_source){.path = path}, &policy, &failure), -EINVAL);
	assert_ok(unlink(path));
	scratch_write(&dir, "sinkd.json", "{}");
	assert_ok(truncate(path, CONFIG_SIZE_MAX + 1));
	assert_int_equal(config_load((struct config_source){.path = path}, &policy, &failure), -EFBIG);
	assert_contains(failure.message, "1 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(built_in_limits),
		cmocka_unit_test(memory_and_logs_follow_the_machine_unless_they_are_given),
		cmocka_unit_test(the_example_spells_out_the_built_in_limits),
		cmocka_unit_test(values_as_people_write_them),
		cmocka_unit_test(users_inherit_whatever_the_order),
		cmocka_unit_test(keys_in_any_letter_case),
		cmocka_unit_test(the_printed_values_load_as_the_same_settings),
		cmocka_unit_test(group_by_name_or_number),
		cmocka_unit_test(a_fault_is_named_by_its_key_or_its_line_and_column),
		cmocka_unit_test(files_that_cannot_be_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
