/* SPDX-License-Identifier: MIT */
#include "symbols.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct function {
	uint64_t offset;
	uint64_t size;
	const char *name;
	uint64_t instructions;
	const struct binary *binary;
	struct function *next_hit;
};

struct binary {
	char *path;
	const char *image;
	size_t size;
	struct function *functions; /* by offset */
	size_t n_functions;
	struct function rest; /* the code without a symbol */
	struct binary *next;
};

static struct binary *binaries;
static struct function *hits;
static uint64_t total;

static void *need(void *memory)
{
	if (!memory)
		errx(1, "out of memory");
	return memory;
}

static Elf_Scn *find_section(Elf *elf, GElf_Word type, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, ret) && ret->sh_type == type)
			return section;
	return NULL;
}

static int by_offset(const void *first, const void *second)
{
	const struct function *a = first;
	const struct function *b = second;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static void load_functions(struct binary *binary, Elf *elf)
{
	GElf_Shdr table = {0};
	GElf_Shdr home;
	GElf_Sym symbol;

	Elf_Scn *section = find_section(elf, SHT_SYMTAB, &table);
	Elf_Data *data = elf_getdata(section ? section : find_section(elf, SHT_DYNSYM, &table), NULL);
	if (!data)
		return;

	binary->functions = need(calloc(data->d_size / sizeof(Elf32_Sym) + 1, sizeof(struct function)));
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);

		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 &&
		    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home))
			binary->functions[binary->n_functions++] = (struct function){
				.offset = symbol.st_value - home.sh_addr + home.sh_offset,
				.size = symbol.st_size,
				.name = name,
			};
	}
	qsort(binary->functions, binary->n_functions, sizeof(struct function), by_offset);
}

struct binary *binary_get(const char *path)
{
	for (struct binary *known = binaries; known; known = known->next)
		if (strcmp(known->path, path) == 0)
			return known;

	struct binary *binary = need(malloc(sizeof(*binary)));
	*binary = (struct binary){.path = need(strdup(path)), .rest.name = "?", .next = binaries};
	binaries = binary;

	int fd = path[0] == '/' ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return binary;

	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	binary->image = elf_rawfile(elf, &binary->size);
	load_functions(binary, elf);
	close(fd);
	return binary;
}

size_t binary_read(const struct binary *binary, uint64_t offset, uint8_t *bytes, size_t size)
{
	if (offset >= binary->size)
		return 0;
	if (size > binary->size - offset)
		size = binary->size - offset;
	memcpy(bytes, binary->image + offset, size);
	return size;
}

static int holding(const void *key, const void *candidate)
{
	const struct function *function = candidate;
	uint64_t offset = *(const uint64_t *)key;

	return offset < function->offset ? -1 : offset >= function->offset + function->size;
}

void binary_count(struct binary *binary, uint64_t offset, uint64_t instructions)
{
	struct function *function = NULL;

	if (binary->functions)
		function =
			bsearch(&offset, binary->functions, binary->n_functions, sizeof(*function), holding);
	if (!function)
		function = &binary->rest;
	if (!function->binary) {
		function->binary = binary;
		function->next_hit = hits;
		hits = function;
	}
	function->instructions += instructions;
	total += instructions;
}

/* Sorts only as far as it prints. */
void print_hottest(size_t limit)
{
	printf("%14s %7s  %s\n", "instructions", "share", "function");
	for (struct function **place = &hits; *place && limit-- > 0; place = &(*place)->next_hit) {
		struct function **best = place;

		for (struct function **other = place; *other; other = &(*other)->next_hit)
			if ((*other)->instructions > (*best)->instructions)
				best = other;

		struct function *function = *best;
		*best = function->next_hit;
		function->next_hit = *place;
		*place = function;
		printf("%14" PRIu64 " %6.1f%%  %s (%s)\n", function->instructions,
		       100.0 * (double)function->instructions / (double)total, function->name,
		       basename(function->binary->path));
	}
	fflush(stdout);
}
