/* SPDX-License-Identifier: MIT */
#include "catalog.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <search.h>
#include <sys/stat.h>

#include "cache.h"
#include "files.h"
#include "functions.h"
#include "labels.h"

void catalog_init(struct catalog *catalog)
{
	struct sinkd_problem *general = catalog->problems.general;

	(void)elf_version(EV_CURRENT);
	cache_find_root(catalog->cache_root);
	problems_init(&catalog->problems);
	labels_make_marker(catalog, &catalog->all, "[all]");
	labels_make_marker(catalog, &catalog->unknown, "[unknown]");
	labels_make_marker(catalog, &catalog->truncated, "[truncated]");
	labels_make_stand_in(catalog, &catalog->jit, "[jit]", &general[SINKD_PROBLEM_JIT_CODE]);
	labels_make_stand_in(catalog, &catalog->unmapped, "[unmapped]",
			     &general[SINKD_PROBLEM_UNMAPPED_CODE]);
}

static void binary_close(void *object)
{
	struct binary *binary = object;

	buffer_done(&binary->functions);
	(void)dwarf_end(TAKE_PTR(binary->dwarf));
	(void)elf_end(TAKE_PTR(binary->debug_elf));
	(void)elf_end(TAKE_PTR(binary->elf));
	closep(&binary->debug_fd);
	closep(&binary->fd);
}

void catalog_done(struct catalog *catalog)
{
	tdestroy(catalog->binaries, binary_close);
	tdestroy(catalog->texts, free);
	problems_done(&catalog->problems);
	arena_done(&catalog->arena);
}

static int compare_binaries(const void *left, const void *right)
{
	const struct binary *a = left, *b = right;
	int order = strcmp(a->path, b->path) ?: order_of(a->id.size, b->id.size);

	return order ?: memcmp(a->id.bytes, b->id.bytes, a->id.size);
}

struct binary *catalog_get_binary(struct catalog *catalog, const char *path, struct build_id id)
{
	const struct binary key = {
		.catalog = catalog, .path = path, .id = id, .file_id = id, .fd = -1, .debug_fd = -1};
	char id_text[BUILD_ID_TEXT_MAX];

	struct binary *const *known = tfind(&key, &catalog->binaries, compare_binaries);
	if (known)
		return *known;

	struct binary *binary = arena_copy(&catalog->arena, &key, 1, sizeof(key));
	if (!binary || !(binary->path = arena_strdup(&catalog->arena, path)) ||
	    !tsearch(binary, &catalog->binaries, compare_binaries))
		return NULL;

	binary->public = (struct sinkd_binary){
		.path = labels_keep(catalog, "%s", path),
		.build_id = labels_keep(catalog, "%s", build_id_format(id, id_text)),
		.file = "",
		.index = catalog->n_binaries++,
	};
	binary->problem =
		(struct sinkd_problem){.kind = SINKD_PROBLEM_MISSING_BINARY, .binary = &binary->public};
	return binary;
}

/* Keeps the executable segments that lie within the file, in rising order and apart from each other. */
static void load_segments(struct binary *binary, uint64_t file_size)
{
	uint64_t lowest = 0;
	GElf_Phdr header;

	for (int i = 0; binary->n_segments < CODE_SEGMENTS_MAX && gelf_getphdr(binary->elf, i, &header);
	     i++) {
		uint64_t size = header.p_filesz / INSTRUCTION_SIZE * INSTRUCTION_SIZE;

		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) || size == 0 ||
		    (header.p_offset | header.p_vaddr) % INSTRUCTION_SIZE != 0 || header.p_vaddr < lowest ||
		    add_saturating(header.p_offset, size) > file_size || header.p_vaddr + size < size)
			continue;
		binary->segments[binary->n_segments++] =
			(struct code_segment){header.p_offset, size, header.p_vaddr};
		lowest = header.p_vaddr + size;
	}
}

/* The files are read and not mapped, so that one which shrinks meanwhile cannot raise SIGBUS. */
static bool load(struct binary *binary)
{
	struct catalog *catalog = binary->catalog;
	struct stat status;
	GElf_Ehdr header;

	binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	if (fstat(binary->fd, &status) == 0 && gelf_getehdr(binary->elf, &header) &&
	    header.e_machine == EM_AARCH64)
		load_segments(binary, (uint64_t)status.st_size);
	if (binary->n_segments == 0) {
		binary->problem.message =
			labels_keep(catalog, "%s holds no arm64 code, so it is not the %s that ran",
				    binary->public.file, binary->path);
		binary->public.file = "";
		return false;
	}

	binary->file_id = build_id_of_file(binary->fd);
	binary->public.build_id =
		labels_keep(catalog, "%s", build_id_format(binary->file_id, (char[BUILD_ID_TEXT_MAX]){0}));
	binary->debug_fd = files_find_debug(binary);
	if (binary->debug_fd >= 0)
		binary->debug_elf = elf_begin(binary->debug_fd, ELF_C_READ, NULL);

	size_t n_pages = (size_t)status.st_size / BLOCK_PAGE_SIZE + 1;
	binary->pages = arena_alloc(&catalog->arena, n_pages, sizeof(*binary->pages));
	if (!binary->pages || functions_load(binary) < 0) {
		binary->problem.message = "out of memory";
		catalog->error = -ENOMEM;
		return false;
	}
	binary->n_pages = n_pages;
	binary->public.text_address = binary->segments[0].address;
	return true;
}

bool binary_open(struct binary *binary)
{
	if (binary->state != BINARY_UNOPENED)
		return binary->state == BINARY_READABLE;

	binary->state = files_find_binary(binary) && load(binary) ? BINARY_READABLE : BINARY_UNREADABLE;
	if (binary->state == BINARY_READABLE)
		return true;

	const char *name = path_base_name(binary->path);
	binary_close(binary);
	labels_make_stand_in(binary->catalog, &binary->stand_in,
			     labels_keep(binary->catalog, name[0] == '[' ? "%s" : "[%s]", name),
			     &binary->problem);
	return false;
}
