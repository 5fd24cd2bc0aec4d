/* SPDX-License-Identifier: MIT */
/* Source lines, from DWARF. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "error.h"
#include "functions.h"
#include "labels.h"

#define LINE_SIZE_MAX (16 * MIB)

/* A compilation unit's line table. */
struct line_table {
	struct binary *binary;
	Dwarf_CU *unit;
	Dwarf_Die die;
	Dwarf_Lines *rows;
	size_t n_rows;
	const char *raw_file; /* the last row's, so that its printable form is made only once */
	const char *file;
};

/* Debian 12's libdw reads past a table of strings whose last one has no end. */
static bool strings_are_terminated(Elf *elf)
{
	size_t names = 0;
	GElf_Shdr header;

	(void)elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		bool holds_strings = (strstr(name, "debug_str") || strstr(name, "debug_line_str")) &&
				     !strstr(name, "offsets");
		const Elf_Data *data = holds_strings ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && data->d_size > 0 &&
		    ((const char *)data->d_buf)[data->d_size - 1] != '\0')
			return false;
	}
	return true;
}

/* The sections are checked afterwards, since it is libdw that decompresses them. */
static Dwarf *begin_dwarf(Elf *elf)
{
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	if (dwarf && !strings_are_terminated(elf))
		(void)dwarf_end(TAKE_PTR(dwarf));
	return dwarf;
}

static Dwarf *open_dwarf(struct binary *binary)
{
	if (!binary->dwarf_opened && binary->state == BINARY_READABLE) {
		binary->dwarf_opened = true;
		binary->dwarf = begin_dwarf(binary->debug_elf) ?: begin_dwarf(binary->elf);
	}
	return binary->dwarf;
}

static bool next_unit(struct line_table *table)
{
	Dwarf *dwarf = open_dwarf(table->binary);

	table->raw_file = NULL;
	return dwarf && dwarf_get_units(dwarf, table->unit, &table->unit, NULL, NULL, &table->die, NULL) == 0;
}

static bool load_rows(struct line_table *table)
{
	return table->die.addr && dwarf_getsrclines(&table->die, &table->rows, &table->n_rows) == 0;
}

static const char *name_file(struct line_table *table, const char *raw_file)
{
	Dwarf_Attribute attribute;

	if (raw_file != table->raw_file) {
		const char *folder =
			raw_file[0] == '/'
				? NULL
				: dwarf_formstring(dwarf_attr(&table->die, DW_AT_comp_dir, &attribute));

		/* libdw has put the folder in front already, and it is relative in a reproducible build. */
		if (folder && folder[0] != '/')
			folder = NULL;
		table->raw_file = raw_file;
		table->file = labels_keep(table->binary->catalog, "%s%s%s", folder ?: "", folder ? "/" : "",
					  raw_file);
	}
	return table->file;
}

/* The linker leaves the lines of code that it has dropped at address 0 and up, where there is no function. */
static bool is_in_function(struct binary *binary, uint64_t address, uint64_t size)
{
	const struct function *function = functions_find(binary, address);
	uint64_t offset = address - function->public.address;

	return !function->starts_unknown && offset < function->public.size && size <= LINE_SIZE_MAX;
}

/* False for a row that ends a sequence, or belongs to no source line. */
static bool read_row(struct line_table *table, size_t index, struct sinkd_line *ret)
{
	Dwarf_Line *row = dwarf_onesrcline(table->rows, index);
	const char *file = dwarf_linesrc(row, NULL, NULL);
	Dwarf_Addr start, end;
	bool ends_sequence;
	int number;

	if (!file || dwarf_lineendsequence(row, &ends_sequence) < 0 || ends_sequence ||
	    dwarf_lineno(row, &number) < 0 || number <= 0 || dwarf_lineaddr(row, &start) < 0 ||
	    dwarf_lineaddr(dwarf_onesrcline(table->rows, index + 1), &end) < 0 || end < start ||
	    !is_in_function(table->binary, start, end - start))
		return false;
	*ret = (struct sinkd_line){name_file(table, file), (uint32_t)number, start, end - start};
	return true;
}

/* The last row that starts at or before the address. */
static size_t find_row(const struct line_table *table, uint64_t address)
{
	size_t low = 0, high = table->n_rows;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr start = 0;

		(void)dwarf_lineaddr(dwarf_onesrcline(table->rows, middle), &start);
		if (start <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* This asks each unit for its ranges, since clang writes no index of them. */
const struct sinkd_line *sinkd_binary_find_line(const struct sinkd_binary *public, uint64_t address)
{
	if (!public)
		return NULL;

	struct line_table table = {.binary = container_of(public, struct binary, public)};
	struct sinkd_line *line = &table.binary->found_line;

	while (next_unit(&table))
		if (table.die.addr && dwarf_haspc(&table.die, address) > 0 && load_rows(&table) &&
		    read_row(&table, find_row(&table, address), line) && address - line->address < line->size)
			return line;
	return NULL;
}

int sinkd_binary_list_lines(const struct sinkd_binary *public, sinkd_line_fn callback, void *userdata,
			    struct sinkd_error *error)
{
	struct line_table table = {.binary = container_of(public, struct binary, public)};
	struct sinkd_line line;

	while (next_unit(&table))
		for (size_t i = 0; (i > 0 || load_rows(&table)) && i < table.n_rows; i++)
			if (read_row(&table, i, &line))
				callback(&line, userdata);
	return table.binary->catalog->error < 0 ? report_oom(error) : 0;
}
