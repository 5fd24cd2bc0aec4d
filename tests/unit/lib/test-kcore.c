/* SPDX-License-Identifier: MIT */
/* Copies a made-up /proc. A scenario has perf decode kernel trace with a copy of the real one. */
#include <elf.h>
#include <ftw.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "fileio.h"
#include "kcore.h"
#include "testing.h"

#define BASE UINT64_C(0xffff800000000000)
#define MEMORY_OFFSET 4096U
#define MEMORY_SIZE (4 * MIB)

static const char kallsyms[] =
	"ffff800000100000 T _stext\nffff800000110010 t helper\nffff800000200000 D data\n"
	"ffff8000003ff040 t probe\t[module]\nffff900000000000 t outside\n";
static char folder[64];
static struct sinkd_error error;

static void put_file(const char *path, const void *bytes, size_t size, uint64_t offset)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT, 0644);

	assert_ok(pwrite_full(fd, bytes, size, offset));
}

static int make_proc(void **state _unused_)
{
	const struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
	} kcore = {
		{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
		 .e_phoff = sizeof(Elf64_Ehdr),
		 .e_phnum = 2},
		{{.p_type = PT_NOTE},
		 {.p_type = PT_LOAD, .p_offset = MEMORY_OFFSET, .p_vaddr = BASE, .p_filesz = MEMORY_SIZE}},
	};

	strcpy(folder, "/tmp/sinkd-test-XXXXXX");
	if (!mkdtemp(folder) || chdir(folder) < 0)
		return -1;
	put_file("kcore", &kcore, sizeof(kcore), 0);
	put_file("kcore", "help", 4, MEMORY_OFFSET + 0x110010);
	put_file("kcore", "prob", 4, MEMORY_OFFSET + 0x3ff040);
	put_file("kallsyms", kallsyms, strlen(kallsyms), 0);
	return truncate("kcore", MEMORY_OFFSET + MEMORY_SIZE);
}

static int remove_one(const char *path, const struct stat *status _unused_, int type _unused_,
		      struct FTW *walk _unused_)
{
	return remove(path);
}

static int remove_proc(void **state _unused_)
{
	return nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void assert_code(int fd, const Elf64_Phdr *run, uint64_t address, const char *code)
{
	char bytes[4];

	assert_ok(pread_full(fd, bytes, sizeof(bytes), run->p_offset + address - run->p_vaddr));
	assert_memory_equal(bytes, code, sizeof(bytes));
}

TEST(only_the_code_is_copied_and_only_for_its_owner)
{
	char text[sizeof(kallsyms) + 1];
	struct stat status;
	Elf64_Ehdr header;
	Elf64_Phdr runs[2];

	assert_ok(kcore_save(".", AT_FDCWD, &error));
	_cleanup_close_ int fd = open("kcore_dir/kcore", O_RDONLY);
	assert_ok(pread_full(fd, &header, sizeof(header), 0));
	assert_int_equal(header.e_phnum, 2);
	assert_ok(pread_full(fd, runs, sizeof(runs), header.e_phoff));
	assert_int_equal(runs[0].p_vaddr, BASE + 0x100000);
	assert_int_equal(runs[0].p_filesz, 0x30000);
	assert_int_equal(runs[1].p_filesz, 0x1000);
	assert_code(fd, &runs[0], BASE + 0x110010, "help");
	assert_code(fd, &runs[1], BASE + 0x3ff040, "prob");

	assert_ok(read_text_at(AT_FDCWD, "kcore_dir/kallsyms", text, sizeof(text)));
	assert_memory_equal(text, kallsyms, strlen(kallsyms) - 1);
	assert_ok(fstat(fd, &status));
	assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(a_failure_leaves_nothing)
{
	assert_ok(truncate("kcore", MEMORY_OFFSET + MEMORY_SIZE / 2));
	assert_int_equal(kcore_save(".", AT_FDCWD, &error), -ENODATA);
	assert_int_equal(access("kcore_dir", F_OK), -1);
}

TEST(refusals_name_their_cause)
{
	const char hidden[] = "0000000000000000 T _stext\n";

	assert_ok(kcore_check(".", &error));
	assert_ok(unlink("kallsyms"));
	put_file("kallsyms", hidden, strlen(hidden), 0);
	assert_int_equal(kcore_check(".", &error), -EPERM);
	assert_int_equal(error.kind, SINKD_ERROR_DENIED);
	assert_contains(error.message, "kptr_restrict");

	assert_ok(unlink("kcore"));
	assert_int_equal(kcore_check(".", &error), -ENOENT);
	assert_int_equal(error.kind, SINKD_ERROR_NOT_SUPPORTED);
}

#define IN_PROC(test) cmocka_unit_test_setup_teardown(test, make_proc, remove_proc)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_PROC(only_the_code_is_copied_and_only_for_its_owner),
		IN_PROC(a_failure_leaves_nothing),
		IN_PROC(refusals_name_their_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
