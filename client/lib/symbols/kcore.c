/* SPDX-License-Identifier: MIT */
#include "kcore.h"

#include <elf.h>
#include <sys/stat.h>

#include "buffer.h"
#include "fileio.h"

#define KCORE_FOLDER "kcore_dir"
#define SEGMENTS_MAX 4096U
#define COPY_STEP MIB
#define PAGE_SIZE_MIN (4 * KIB)

/* kallsyms gives no sizes, so this much is copied from the start of every function. */
#define FUNCTION_SIZE_MAX (128 * KIB)

struct kernel {
	int kcore_fd;
	Elf64_Ehdr header;
	struct buffer segments; /* kcore's own program headers */
	struct buffer kallsyms;
	struct buffer modules;
	struct buffer functions; /* their addresses, in order */
};

static void kernel_done(struct kernel *kernel)
{
	closep(&kernel->kcore_fd);
	buffer_done(&kernel->segments);
	buffer_done(&kernel->kallsyms);
	buffer_done(&kernel->modules);
	buffer_done(&kernel->functions);
}

/* Puts a NUL after the text, which the buffer's size does not count. */
static int read_text(int proc_fd, const char *name, struct buffer *text)
{
	_cleanup_close_ int fd = openat(proc_fd, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();

	for (;;) {
		uint8_t *room = buffer_extend(text, COPY_STEP);
		if (!room)
			return -ENOMEM;

		ssize_t n = TEMP_FAILURE_RETRY(read(fd, room, COPY_STEP));
		if (n < 0)
			return negative_errno();
		text->size -= COPY_STEP - (size_t)n;
		if (n == 0) {
			*room = '\0';
			return 0;
		}
	}
}

static int compare_addresses(const void *first, const void *second)
{
	uint64_t a = *(const uint64_t *)first;
	uint64_t b = *(const uint64_t *)second;

	return (a > b) - (a < b);
}

static int list_functions(struct kernel *kernel)
{
	struct buffer *functions = &kernel->functions;

	for (char *line = (char *)kernel->kallsyms.data; *line; line += strspn(line, "\n")) {
		uint64_t address = strtoull(line, &line, 16);

		if (address != 0 && line[0] == ' ' && line[1] != '\0' && strchr("tTwW", line[1]))
			buffer_append(functions, &address, sizeof(address));
		line = strchrnul(line, '\n');
	}
	if (functions->size > 0)
		qsort(functions->data, functions->size / sizeof(uint64_t), sizeof(uint64_t),
		      compare_addresses);
	return functions->error;
}

static int open_kcore(int proc_fd, struct kernel *kernel)
{
	const Elf64_Ehdr *header = &kernel->header;

	kernel->kcore_fd = openat(proc_fd, "kcore", O_RDONLY | O_CLOEXEC);
	if (kernel->kcore_fd < 0)
		return negative_errno();

	int r = pread_full(kernel->kcore_fd, &kernel->header, sizeof(*header), 0);
	if (r < 0)
		return r;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    header->e_phnum == 0)
		return -ENOEXEC;
	if (!buffer_extend(&kernel->segments, header->e_phnum * sizeof(Elf64_Phdr)))
		return -ENOMEM;
	return pread_full(kernel->kcore_fd, kernel->segments.data, kernel->segments.size, header->e_phoff);
}

static int kernel_open(const char *proc, struct kernel *kernel, struct sinkd_error *error)
{
	_cleanup_close_ int proc_fd = open(proc, O_PATH | O_DIRECTORY | O_CLOEXEC);

	int r = proc_fd < 0 ? negative_errno() : open_kcore(proc_fd, kernel);
	if (r == -EACCES || r == -EPERM)
		return report(
			error, SINKD_ERROR_DENIED, r,
			"cannot read %s/kcore: %m; that takes root, on a kernel that is not locked down",
			proc);
	if (r < 0)
		return report(error, r == -ENOENT ? SINKD_ERROR_NOT_SUPPORTED : SINKD_ERROR_IO, r,
			      "cannot read %s/kcore: %m", proc);

	r = read_text(proc_fd, "modules", &kernel->modules);
	if (r >= 0 || r == -ENOENT) /* a kernel without modules has no such file */
		r = read_text(proc_fd, "kallsyms", &kernel->kallsyms);
	if (r >= 0)
		r = list_functions(kernel);
	if (r < 0)
		return report(error, SINKD_ERROR_IO, r, "cannot read the kernel's symbols in %s: %m", proc);
	if (kernel->functions.size == 0)
		return report(
			error, SINKD_ERROR_DENIED, -EPERM,
			"%s/kallsyms hides the kernel's addresses; run as root, with kernel.kptr_restrict below 2",
			proc);
	return 0;
}

int kcore_check(const char *proc, struct sinkd_error *error)
{
	_cleanup_(kernel_done) struct kernel kernel = {.kcore_fd = -1};

	return kernel_open(proc, &kernel, error);
}

static const Elf64_Phdr *find_segment(const struct kernel *kernel, uint64_t address)
{
	const Elf64_Phdr *segments = (const Elf64_Phdr *)kernel->segments.data;

	for (size_t i = 0; i < kernel->header.e_phnum; i++)
		if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
			return &segments[i];
	return NULL;
}

/* Gives one program header for each run of neighbouring functions. Their offsets are still kcore's. */
static void find_code(const struct kernel *kernel, struct buffer *code)
{
	const uint64_t *functions = (const uint64_t *)kernel->functions.data;
	Elf64_Phdr *run = NULL;

	for (size_t i = 0; i < kernel->functions.size / sizeof(*functions); i++) {
		const Elf64_Phdr *segment = find_segment(kernel, functions[i]);
		if (!segment)
			continue;

		uint64_t start = (functions[i] - segment->p_vaddr) & ~(uint64_t)(PAGE_SIZE_MIN - 1);
		uint64_t address = segment->p_vaddr + start;
		if (!run || address - run->p_vaddr >= run->p_filesz) {
			run = (Elf64_Phdr *)buffer_extend(code, sizeof(*run));
			if (!run)
				return;
			*run = (Elf64_Phdr){.p_type = PT_LOAD,
					    .p_flags = PF_R | PF_X,
					    .p_offset = segment->p_offset + start,
					    .p_vaddr = address,
					    .p_align = PAGE_SIZE_MIN};
		}
		run->p_filesz = address - run->p_vaddr + MIN(FUNCTION_SIZE_MAX, segment->p_filesz - start);
		run->p_memsz = run->p_filesz;
	}
}

static int copy_run(const struct kernel *kernel, const Elf64_Phdr *run, int fd, uint64_t offset)
{
	_cleanup_free_ uint8_t *bytes = malloc(COPY_STEP);
	int r = bytes ? 0 : -ENOMEM;

	for (uint64_t done = 0; r >= 0 && done < run->p_filesz; done += COPY_STEP) {
		size_t size = MIN(COPY_STEP, run->p_filesz - done);

		r = pread_full(kernel->kcore_fd, bytes, size, run->p_offset + done);
		if (r >= 0)
			r = pwrite_full(fd, bytes, size, offset + done);
	}
	return r;
}

/* Only the owner may read these files, since they give away the kernel's addresses. */
static int create(int folder, const char *name)
{
	int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

static int write_code(const struct kernel *kernel, int folder)
{
	_cleanup_buffer_ struct buffer code = {0};
	Elf64_Ehdr header = kernel->header;

	find_code(kernel, &code);
	Elf64_Phdr *runs = (Elf64_Phdr *)code.data;
	size_t count = code.size / sizeof(*runs);
	if (code.error < 0)
		return code.error;
	if (count == 0 || count > SEGMENTS_MAX)
		return count == 0 ? -ENODATA : -E2BIG;

	_cleanup_close_ int fd = create(folder, "kcore");
	uint64_t offset = align_up(sizeof(header) + code.size, PAGE_SIZE_MIN);
	int r = fd;
	for (size_t i = 0; r >= 0 && i < count; i++) {
		r = copy_run(kernel, &runs[i], fd, offset);
		runs[i].p_offset = offset;
		offset += runs[i].p_filesz;
	}

	header.e_phoff = sizeof(header);
	header.e_phnum = (uint16_t)count;
	if (r >= 0)
		r = pwrite_full(fd, &header, sizeof(header), 0);
	return r < 0 ? r : pwrite_full(fd, code.data, code.size, header.e_phoff);
}

static int write_text(int folder, const char *name, const struct buffer *text)
{
	_cleanup_close_ int fd = create(folder, name);

	return fd < 0 ? fd : write_full(fd, text->data, text->size);
}

static int write_folder(const struct kernel *kernel, int directory_fd)
{
	static const char *const names[] = {"kallsyms", "modules", "kcore"};

	if (mkdirat(directory_fd, KCORE_FOLDER, 0700) < 0)
		return negative_errno();

	_cleanup_close_ int folder =
		openat(directory_fd, KCORE_FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int r = folder < 0 ? negative_errno() : write_text(folder, "kallsyms", &kernel->kallsyms);
	if (r >= 0)
		r = write_text(folder, "modules", &kernel->modules);
	if (r >= 0)
		r = write_code(kernel, folder);
	if (r >= 0)
		return 0;

	/* perf would trust half a copy. */
	FOREACH_ELEMENT(name, names)
		(void)unlinkat(folder, *name, 0);
	(void)unlinkat(directory_fd, KCORE_FOLDER, AT_REMOVEDIR);
	return r;
}

int kcore_save(const char *proc, int directory_fd, struct sinkd_error *error)
{
	_cleanup_(kernel_done) struct kernel kernel = {.kcore_fd = -1};

	int r = kernel_open(proc, &kernel, error);
	if (r < 0)
		return r;

	r = write_folder(&kernel, directory_fd);
	return r < 0 ? report(error, SINKD_ERROR_IO, r,
			      "cannot copy the kernel's code to " KCORE_FOLDER ": %m")
		     : 0;
}

int sinkd_kcore_check(struct sinkd_error *error)
{
	return kcore_check("/proc", error);
}

int sinkd_kcore_save(int directory_fd, struct sinkd_error *error)
{
	return kcore_save("/proc", directory_fd, error);
}
