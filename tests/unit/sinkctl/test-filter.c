/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <sys/mman.h>

#include "fileio.h"
#include "filter.h"
#include "symbols.h"

#define SELF "/proc/self/exe"

extern int (*const local_namesake)(int);

int namesake(int value)
{
	return value - 11;
}

static struct filters filters;
static struct failure failure;

static int parse(const char *text)
{
	filters.count = 0;
	return filters_parse(&filters, text, &failure);
}

static int resolve(const char *text, struct filter_range *ret)
{
	int r = parse(text);

	return r < 0 ? r : filter_resolve(&filters.items[0], getpid(), ret, &failure);
}

static struct filter_range must_resolve(const char *text)
{
	struct filter_range range = {.fd = -1};

	assert_int_equal(resolve(text, &range), 0);
	closep(&range.fd);
	return range;
}

TEST(perfs_spellings)
{
	assert_int_equal(parse("filter main @ ./a, filter 0x10/32@b start f #2 @c,stop g#g @ d filter f / g"),
			 0);
	assert_int_equal(filters.count, 5);
	assert_string_equal(filters.items[0].start.symbol, "main");
	assert_string_equal(filters.items[0].path, "./a");
	assert_int_equal(filters.items[1].start.number, 16);
	assert_int_equal(filters.items[1].extent.number, 32);
	assert_int_equal(filters.items[2].kind, SINKD_FILTER_START);
	assert_int_equal(filters.items[2].start.occurrence, 2);
	assert_int_equal(filters.items[3].kind, SINKD_FILTER_STOP);
	assert_int_equal(filters.items[3].start.occurrence, OCCURRENCE_GLOBAL);
	assert_string_equal(filters.items[4].extent.symbol, "g");
	assert_string_equal(filters.items[4].path, "");
}

TEST(paths_with_blanks_and_commas)
{
	assert_int_equal(parse("filter f @ /my apps/a, b/stop , filter g @ '/a filter b/c' filter h @x  "),
			 0);
	assert_int_equal(filters.count, 3);
	assert_string_equal(filters.items[0].path, "/my apps/a, b/stop");
	assert_string_equal(filters.items[1].path, "/a filter b/c");
	assert_string_equal(filters.items[2].path, "x");
}

TEST(at_most_eight)
{
	assert_int_equal(parse("stop 1 stop 2 stop 3 stop 4 stop 5 stop 6 stop 7 stop 8"), 0);
	assert_int_equal(filters_parse(&filters, "stop 9", &failure), -E2BIG);
}

TEST(refusals_name_the_cause)
{
	static const struct {
		const char *input, *words;
	} cases[] = {
		{"", "is not a filter"},
		{"tracestop main @ a", "is not a filter"},
		{"filter @ a", "needs a symbol or a number"},
		{"filter 0x10 @ a", "needs its size"},
		{"filter 12ab / 4", "is not a number"},
		{"start f / 4 @ a", "without a size"},
		{"filter *", "whole file"},
		{"filter f #x", "'#' takes"},
		{"filter f @", "takes a path"},
		{"filter f @ \"a", "closing quote"},
		{"filter 16 / 0", "is empty"},
		{"filter f @ /no/such/file", "No such file"},
		{"filter f @ /", "not a regular file"},
		{"filter f @ " SOURCE_DIR "/LICENSE", "not an ELF file"},
		{"filter missing @ " SELF, "has no function 'missing'"},
		{"filter failure @ " SELF, "has no function 'failure'"},
		{"filter namesake @ " SELF, "from 'namesake #1' to 'namesake #2'"},
		{"filter namesake #3 @ " SELF, "2 functions"},
		{"filter namesake #2 / namesake #1 @ " SELF, "swap the two"},
	};
	struct filter_range range;

	FOREACH_ELEMENT(refusal, cases) {
		assert_true(resolve(refusal->input, &range) < 0);
		assert_contains(failure.message, refusal->words);
	}
}

TEST(a_symbol_resolves_to_its_bytes_in_the_file)
{
	struct filter_range range = {.fd = -1};
	uint8_t code[1024];

	assert_int_equal(resolve("filter namesake #g @ " SELF, &range), 0);
	assert_in_range(range.size, 4, sizeof(code));
	assert_int_equal(pread_full(range.fd, code, range.size, range.offset), 0);
	assert_memory_equal(code, (const void *)namesake, range.size);
	closep(&range.fd);
}

TEST(namesakes_count_by_address)
{
	struct filter_range first = must_resolve("filter namesake #1 @ " SELF);
	struct filter_range second = must_resolve("filter namesake #2 @ " SELF);
	struct filter_range both = must_resolve("filter namesake #1 / namesake #2 @ " SELF);

	assert_int_equal(second.offset - first.offset, labs((intptr_t)local_namesake - (intptr_t)namesake));
	assert_int_equal(both.offset, first.offset);
	assert_int_equal(both.offset + both.size, second.offset + second.size);
	assert_int_equal(must_resolve("stop namesake #2 @ " SELF).size, 0);
	assert_true(must_resolve("filter * @ " SELF).size > second.offset);
}

static int find_unlinked(const char *debug_root, struct symbol *ret)
{
	_cleanup_close_ int fd = open(STRIPPED "/unlinked.so", O_RDONLY);

	return symbol_in_file(fd, STRIPPED "/unlinked.so", debug_root, "chosen_generic", OCCURRENCE_ONLY, ret,
			      &failure);
}

TEST(a_stripped_file_has_its_debug_files_symbols)
{
	struct filter_range whole = must_resolve("filter chosen_generic @ " STRIPPED "/whole.so");
	struct filter_range linked = must_resolve("filter chosen_generic @ " STRIPPED "/linked.so");
	struct symbol symbol = {0};

	assert_int_equal(linked.offset, whole.offset);
	assert_int_equal(linked.size, whole.size);

	assert_int_equal(find_unlinked(STRIPPED "/debug", &symbol), 0);
	assert_int_equal(symbol.start, whole.offset);
	assert_int_equal(symbol.size, whole.size);
}

TEST(no_debuginfod_server_is_asked)
{
	char cache[] = "/tmp/sinkd-test-XXXXXX";
	struct symbol symbol = {0};

	/* A debuginfod client writes to its cache before it asks any server. */
	assert_non_null(mkdtemp(cache));
	assert_int_equal(setenv("DEBUGINFOD_CACHE_PATH", cache, 1), 0);
	assert_int_equal(setenv("DEBUGINFOD_URLS", "file://" STRIPPED, 1), 0);

	assert_int_equal(find_unlinked(STRIPPED, &symbol), -ENOENT);
	assert_contains(failure.message, "it is stripped, so install its debug file");
	assert_int_equal(rmdir(cache), 0);
	assert_string_equal(getenv("DEBUGINFOD_CACHE_PATH"), cache);
}

TEST(an_ifunc_is_named_as_such)
{
	struct filter_range range;

	assert_int_equal(resolve("filter chosen @ " STRIPPED "/linked.so", &range), -EINVAL);
	assert_contains(failure.message, "is an ifunc");
	assert_contains(failure.message, "name that one, such as chosen_generic");

	assert_int_equal(resolve("filter chosen @ " STRIPPED "/unlinked.so", &range), -EINVAL);
	assert_contains(failure.message, "name that one, which needs the file's debug symbols");
}

static int find_in_kallsyms(const char *text, const char *name, struct symbol *ret)
{
	_cleanup_close_ int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	char path[64];

	assert_int_equal(write_full(fd, text, strlen(text)), 0);
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return symbol_in_kernel(path, name, OCCURRENCE_ONLY, ret, &failure);
}

TEST(kernel_symbols_end_at_the_next_one)
{
	static const char kallsyms[] = "ffff800000001000 T first\nffff800000001000 t alias\n"
				       "ffff800000002000 D data\nffff800000001040 t probe\t[module]\n";
	struct symbol symbol = {0};

	assert_int_equal(find_in_kallsyms(kallsyms, "first", &symbol), 0);
	assert_int_equal(symbol.start, 0xffff800000001000);
	assert_int_equal(symbol.size, 0x40);
	assert_int_equal(find_in_kallsyms(kallsyms, "probe", &symbol), 0);
	assert_int_equal(symbol.size, 0xfc0);
	assert_int_equal(find_in_kallsyms(kallsyms, "data", &symbol), -ENOENT);
	assert_int_equal(find_in_kallsyms("0000000000000000 T first\n", "first", &symbol), -EPERM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perfs_spellings),
		cmocka_unit_test(paths_with_blanks_and_commas),
		cmocka_unit_test(at_most_eight),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(a_symbol_resolves_to_its_bytes_in_the_file),
		cmocka_unit_test(namesakes_count_by_address),
		cmocka_unit_test(a_stripped_file_has_its_debug_files_symbols),
		cmocka_unit_test(no_debuginfod_server_is_asked),
		cmocka_unit_test(an_ifunc_is_named_as_such),
		cmocka_unit_test(kernel_symbols_end_at_the_next_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
