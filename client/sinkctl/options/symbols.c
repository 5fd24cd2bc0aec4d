/* SPDX-License-Identifier: MIT */
#include "symbols.h"

#include <elfutils/libdwfl.h>
#include <limits.h>

#include "cleanup.h"
#include "fileio.h"
#include "text.h"

DEFINE_CLEANUP(Dwfl *, dwfl_end)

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

/* What a file's symbols say about one name. */
struct search {
	const char *name;
	struct matches matches;
	bool has_local_functions; /* which a stripped file lacks */
	bool is_ifunc;
	char variants[256]; /* functions that an ifunc of this name may choose, such as __memcpy_generic */
};

/* A library's own symbol table spells a versioned name as "name@VERSION". */
static bool has_name(const char *symbol, const char *name)
{
	size_t length = strlen(name);

	return strncmp(symbol, name, length) == 0 && (symbol[length] == '\0' || symbol[length] == '@');
}

static bool is_variant(const char *symbol, const char *name)
{
	const char *stem = symbol + strspn(symbol, "_");
	size_t length = strlen(name);

	return strncmp(stem, name, length) == 0 && stem[length] == '_' && !strstr(stem + length, "ifunc") &&
	       !strstr(stem + length, "_chk");
}

static void search_module(Dwfl_Module *module, struct search *search)
{
	Dwarf_Addr bias = 0;
	Elf *elf = dwfl_module_getelf(module, &bias);
	int count = dwfl_module_getsymtab(module);

	for (int i = 0; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr address;
		uint64_t offset;

		const char *symbol = dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL, NULL);
		if (!symbol || entry.st_shndx == SHN_UNDEF)
			continue;

		int type = GELF_ST_TYPE(entry.st_info);
		bool global = GELF_ST_BIND(entry.st_info) != STB_LOCAL;
		search->has_local_functions |= type == STT_FUNC && !global;
		if (type == STT_FUNC && is_variant(symbol, search->name) &&
		    strlen(search->variants) + strlen(", ") + strlen(symbol) < sizeof(search->variants))
			text_append_item(search->variants, sizeof(search->variants), symbol);
		if (!has_name(symbol, search->name))
			continue;

		search->is_ifunc |= type == STT_GNU_IFUNC;
		/* Labels in assembly have no type. */
		if ((type == STT_FUNC || type == STT_NOTYPE) && file_offset(elf, address - bias, &offset))
			matches_add(&search->matches, (struct match){{offset, entry.st_size}, global});
	}
}

/* elfutils would also ask the debuginfod servers that the environment names, so it is shown none. */
static int find_local_debug_file(Dwfl_Module *module, void **userdata, const char *name, Dwarf_Addr base,
				 const char *path, const char *link, GElf_Word checksum, char **ret_path)
{
	char *empty[] = {NULL};
	char **environment = environ;

	environ = empty;
	int fd = dwfl_standard_find_debuginfo(module, userdata, name, base, path, link, checksum, ret_path);
	environ = environment;
	return fd;
}

static int search_file(int fd, const char *path, const char *debug_roots, struct search *search)
{
	char folders[PATH_MAX] = "";
	const Dwfl_Callbacks callbacks = {
		.find_debuginfo = find_local_debug_file,
		.section_address = dwfl_offline_section_address,
		.debuginfo_path = (char *[]){folders},
	};

	/* As gdb does: beside the file, in .debug beside it, and under the root by its path or build-id. */
	text_append(folders, sizeof(folders), ":.debug:%s", debug_roots);
	_cleanup_(dwfl_endp) Dwfl *session = dwfl_begin(&callbacks);
	_cleanup_close_ int copy = session ? duplicate_fd(fd) : -ENOMEM;
	if (copy < 0)
		return copy;

	Dwfl_Module *module = dwfl_report_elf(session, path, path, copy, 0, true);
	if (!module)
		return -ENOEXEC;

	(void)take_fd(&copy); /* the module has it now */
	(void)dwfl_report_end(session, NULL, NULL);
	search_module(module, search);
	return 0;
}

int symbol_in_file(int fd, const char *path, const char *debug_roots, const char *name, int occurrence,
		   struct symbol *ret, struct failure *failure)
{
	struct search search = {.name = name};
	bool numbered = occurrence != OCCURRENCE_ONLY && occurrence != OCCURRENCE_GLOBAL;

	int r = search_file(fd, path, debug_roots, &search);
	if (r == -ENOEXEC)
		return fail(failure, r, "'%s' is not an ELF file, so it has no symbols", path);
	if (r < 0)
		return fail(failure, r, "cannot read the symbols of %s: %m", path);

	/* A plain function of the same name is then an old version, which new programs do not call. */
	if (search.is_ifunc && (!numbered || search.matches.count == 0))
		return fail(
			failure, -EINVAL,
			"'%s' in %s is an ifunc, which only chooses another function when the program starts: name that one%s%s",
			name, path,
			*search.variants             ? ", such as "
			: search.has_local_functions ? ""
						     : ", which needs the file's debug symbols",
			search.variants);
	if (search.matches.count == 0)
		return fail(
			failure, -ENOENT, "%s has no function '%s': %s", path, name,
			search.has_local_functions
				? "use the name that nm prints for it"
				: "it is stripped, so install its debug file, or give an offset and a size");
	return choose(&search.matches, path, name, occurrence, ret, failure);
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
