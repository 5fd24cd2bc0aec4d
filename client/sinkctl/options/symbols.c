/* SPDX-License-Identifier: MIT */
#include "symbols.h"

#include <gelf.h>

#include "cleanup.h"
#include "filter.h"

DEFINE_CLEANUP(Elf *, elf_end)

struct match {
	struct symbol symbol;
	bool global;
};

/* The functions of one name, by address. */
struct matches {
	struct match items[SYMBOL_NAMESAKES_MAX];
	size_t count;
	bool overflowed;
};

static void matches_add(struct matches *matches, struct match match)
{
	size_t i = 0;

	while (i < matches->count && matches->items[i].symbol.start < match.symbol.start)
		i++;
	if (i < matches->count && matches->items[i].symbol.start == match.symbol.start)
		return;
	if (matches->count == SYMBOL_NAMESAKES_MAX) {
		matches->overflowed = true;
		return;
	}
	memmove(&matches->items[i + 1], &matches->items[i], (matches->count++ - i) * sizeof(match));
	matches->items[i] = match;
}

static int choose(const struct matches *matches, const char *where, const char *name, int occurrence,
		  struct symbol *ret, struct failure *failure)
{
	if (matches->overflowed)
		return fail(failure, -E2BIG, "%s has more than %d functions named '%s': give an offset",
			    where, SYMBOL_NAMESAKES_MAX, name);

	for (size_t i = 0; i < matches->count; i++) {
		if ((occurrence == OCCURRENCE_ONLY && matches->count == 1) ||
		    (occurrence == OCCURRENCE_GLOBAL && matches->items[i].global) ||
		    occurrence == (int)i + 1) {
			*ret = matches->items[i].symbol;
			return 0;
		}
	}
	return fail(failure, -EINVAL, "%s has %zu function%s named '%s': choose from '%s #1' to '%s #%zu'",
		    where, matches->count, matches->count == 1 ? "" : "s", name, name, name, matches->count);
}

/* False for an address that no executable segment loads from the file. */
static bool file_offset(Elf *elf, uint64_t address, uint64_t *ret)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && address >= segment.p_vaddr &&
		    address - segment.p_vaddr < segment.p_filesz) {
			*ret = address - segment.p_vaddr + segment.p_offset;
			return true;
		}
	}
	return false;
}

static void search_table(Elf *elf, Elf_Data *table, size_t strings, const char *name, struct matches *matches)
{
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table, i, &entry); i++) {
		const char *candidate = elf_strptr(elf, strings, entry.st_name);
		struct match match = {{.size = entry.st_size}, GELF_ST_BIND(entry.st_info) != STB_LOCAL};
		int type = GELF_ST_TYPE(entry.st_info);

		/* Labels in assembly have no type. */
		if ((type == STT_FUNC || type == STT_NOTYPE) && entry.st_shndx != SHN_UNDEF && candidate &&
		    streq(candidate, name) && file_offset(elf, entry.st_value, &match.symbol.start))
			matches_add(matches, match);
	}
}

int symbol_in_file(int fd, const char *path, const char *name, int occurrence, struct symbol *ret,
		   struct failure *failure)
{
	struct matches matches = {0};
	bool stripped = true;

	(void)elf_version(EV_CURRENT);
	_cleanup_(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return fail(failure, -ENOEXEC, "'%s' is not an ELF file, so it has no symbols", path);

	for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		stripped = stripped && header.sh_type != SHT_SYMTAB;
		search_table(elf, elf_getdata(section, NULL), header.sh_link, name, &matches);
	}
	if (matches.count == 0)
		return fail(failure, -ENOENT, "%s has no function '%s': %s", path, name,
			    stripped ? "it is stripped, so give an offset and a size"
				     : "use the name that nm prints for it");
	return choose(&matches, path, name, occurrence, ret, failure);
}

struct kernel_symbol {
	uint64_t address;
	char type;
	const char *name;
};

static bool next_kernel_symbol(FILE *file, char *line, int size, struct kernel_symbol *ret)
{
	while (fgets(line, size, file)) {
		char *at;

		ret->address = strtoull(line, &at, 16);
		if (strlen(at) < strlen(" T x"))
			continue;
		ret->type = at[1];
		at += strlen(" T ");
		ret->name = strsep(&at, "\t\n");
		return true;
	}
	return false;
}

int symbol_in_kernel(const char *kallsyms, const char *name, int occurrence, struct symbol *ret,
		     struct failure *failure)
{
	char line[2 * FILTER_SYMBOL_MAX];
	struct matches matches = {0};
	struct kernel_symbol entry;

	_cleanup_fclose_ FILE *file = fopen(kallsyms, "re");
	if (!file)
		return fail(failure, negative_errno(), "cannot look '%s' up in %s: %m", name, kallsyms);

	while (next_kernel_symbol(file, line, sizeof(line), &entry))
		if (strchr("tTwW", entry.type) && streq(entry.name, name))
			matches_add(&matches, (struct match){{.start = entry.address}, entry.type != 't'});
	if (matches.count == 0)
		return fail(failure, -ENOENT,
			    "the kernel has no function '%s': for a program's, write '%s @ FILE'", name,
			    name);
	if (matches.items[0].symbol.start == 0)
		return fail(failure, -EPERM, "%s hides the address of '%s' from you: run as root", kallsyms,
			    name);

	int r = choose(&matches, "the kernel", name, occurrence, ret, failure);
	if (r < 0)
		return r;

	/* The file has no sizes, and modules are not in order: a function ends at the nearest symbol. */
	if (fseek(file, 0, SEEK_SET) < 0)
		return fail(failure, negative_errno(), "cannot read %s again: %m", kallsyms);
	while (next_kernel_symbol(file, line, sizeof(line), &entry))
		if (entry.address > ret->start && (ret->size == 0 || entry.address - ret->start < ret->size))
			ret->size = entry.address - ret->start;
	return 0;
}
