/* SPDX-License-Identifier: MIT */
#include "functions.h"

#include <gelf.h>
#include <inttypes.h>

#include "error.h"
#include "labels.h"

/* Longer names are left mangled, since their expansion can take very long. */
#define MANGLED_MAX 1024U

/* The C++ runtime's, which elfutils' own tools use too. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);

enum start_kind {
	START_STUBS,
	START_GLOBAL,
	START_LOCAL,
	START_UNNAMED,
};

struct start {
	uint64_t address;
	uint64_t size; /* 0 if it runs up to the next */
	const char *symbol;
	enum start_kind kind;
};

/* How linkers lay out .eh_frame_hdr. Pairs of offsets from its start follow: a function's, and its rules'. */
struct unwind_header {
	uint8_t version;
	uint8_t frame_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t frame;
	uint32_t count;
};

static void add_start(struct buffer *starts, struct start start)
{
	if (start.address % INSTRUCTION_SIZE == 0)
		buffer_append(starts, &start, sizeof(start));
}

static void add_symbols(struct buffer *starts, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info), binding = GELF_ST_BIND(symbol.st_info);
		bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC ||
			       (type == STT_NOTYPE && binding == STB_GLOBAL);
		const char *name = is_code ? elf_strptr(elf, strings, symbol.st_name) : NULL;

		if (name && name[0] != '\0' && symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS)
			add_start(starts, (struct start){symbol.st_value, symbol.st_size, name,
							 binding == STB_LOCAL ? START_LOCAL : START_GLOBAL});
	}
}

static void add_sections(struct buffer *starts, Elf *elf)
{
	size_t names;
	GElf_Shdr header;

	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";

		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			add_symbols(starts, elf, section, header.sh_link);
		else if (streq(name, ".plt") || streq(name, ".iplt"))
			add_start(starts, (struct start){header.sh_addr, header.sh_size, "", START_STUBS});
		else if (header.sh_flags & SHF_EXECINSTR) /* _init and _fini have no unwind rules */
			add_start(starts, (struct start){header.sh_addr, 0, "", START_UNNAMED});
	}
}

static void add_unwind_table(struct buffer *starts, Elf *elf, const GElf_Phdr *segment)
{
	static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
	const Elf_Data *data =
		elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
	struct unwind_header header;
	int32_t pair[2];

	if (!data || data->d_size < sizeof(header) ||
	    memcmp(data->d_buf, usual_encodings, sizeof(usual_encodings)) != 0)
		return;
	memcpy(&header, data->d_buf, sizeof(header));
	for (size_t i = 0; i < MIN(header.count, (data->d_size - sizeof(header)) / sizeof(pair)); i++) {
		memcpy(pair, (const uint8_t *)data->d_buf + sizeof(header) + i * sizeof(pair), sizeof(pair));
		add_start(starts, (struct start){segment->p_vaddr + (uint64_t)(int64_t)pair[0], 0, "",
						 START_UNNAMED});
	}
}

/* Among aliases, "write" is a better name than "__libc_write", and "free" than "cfree". */
static int compare_starts(const void *left, const void *right)
{
	const struct start *a = left, *b = right;
	int order = order_of(a->address, b->address)
			    ?: order_of(a->kind == START_UNNAMED, b->kind == START_UNNAMED);

	order = order ?: order_of(strspn(a->symbol, "_"), strspn(b->symbol, "_"));
	order = order ?: order_of(a->kind == START_LOCAL, b->kind == START_LOCAL);
	order = order ?: order_of(strlen(a->symbol), strlen(b->symbol));
	return order ?: strcmp(a->symbol, b->symbol);
}

static void add_function(struct binary *binary, const struct start *start, uint64_t from, uint64_t to)
{
	struct function function = {
		.public =
			{
				.kind = !start || start->kind == START_UNNAMED ? SINKD_FUNCTION_UNNAMED
					: start->kind == START_STUBS           ? SINKD_FUNCTION_STUBS
									       : SINKD_FUNCTION_NAMED,
				.symbol = start ? start->symbol : "",
				.binary = &binary->public,
				.address = from,
				.size = to - from,
			},
		.starts_unknown = !start,
	};

	if (to > from)
		buffer_append(&binary->functions, &function, sizeof(function));
}

/* Ends a function at its size or at the limit, and fills any room that is left. */
static void close_function(struct binary *binary, const struct start *open, uint64_t from, uint64_t limit)
{
	uint64_t end = open && open->size > 0 && open->size < limit - from
			       ? from + align_up(open->size, INSTRUCTION_SIZE)
			       : limit;

	add_function(binary, open, from, end);
	add_function(binary, NULL, end, limit);
}

static void divide_segment(struct binary *binary, const struct code_segment *segment,
			   const struct buffer *starts)
{
	const struct start *open = NULL;
	uint64_t from = segment->address;

	ARRAY_FOREACH(const struct start, start, starts) {
		if (start->address - segment->address >= segment->size)
			continue;
		if (open &&
		    (start->address == from || (start->address - from < open->size &&
						(start->kind == START_UNNAMED || open->kind == START_STUBS))))
			continue;
		close_function(binary, open, from, start->address);
		open = start;
		from = start->address;
	}
	close_function(binary, open, from, segment->address + segment->size);
}

int functions_load(struct binary *binary)
{
	_cleanup_buffer_ struct buffer starts = {0};
	GElf_Ehdr header = {0};
	GElf_Phdr segment;

	add_sections(&starts, binary->elf);
	add_sections(&starts, binary->debug_elf);
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME) {
			add_unwind_table(&starts, binary->elf, &segment);
			break;
		}
	}
	if (gelf_getehdr(binary->elf, &header) && header.e_entry != 0)
		add_start(&starts, (struct start){header.e_entry, 0, "", START_UNNAMED});

	array_sort(&starts, sizeof(struct start), compare_starts);
	for (size_t i = 0; i < binary->n_segments; i++)
		divide_segment(binary, &binary->segments[i], &starts);
	ARRAY_FOREACH(struct function, function, &binary->functions)
		function->starts_program = header.e_entry != 0 && function->public.address == header.e_entry;
	return starts.error ?: binary->functions.error;
}

static bool names_setjmp(const char *symbol)
{
	symbol += strspn(symbol, "_");
	return streq(symbol, "setjmp") || streq(symbol, "sigsetjmp");
}

/* Most functions never run, so names are made only when they are needed. */
static struct function *prepare(struct binary *binary, struct function *function)
{
	struct catalog *catalog = binary->catalog;
	struct sinkd_function *public = &function->public;
	const char *file = path_base_name(binary->path);

	if (public->name)
		return function;
	public->index = catalog->n_functions++;
	if (public->kind == SINKD_FUNCTION_STUBS) {
		public->name = labels_keep(catalog, "[plt of %s]", file);
	} else if (public->kind == SINKD_FUNCTION_UNNAMED) {
		public->name = labels_keep(catalog, "%s+0x%" PRIx64, file, public->address);
	} else {
		const char *version = strchrnul(public->symbol + 1, '@');
		const char *symbol =
			labels_keep(catalog, "%.*s", (int)(version - public->symbol), public->symbol);
		bool mangled = strncmp(symbol, "_Z", 2) == 0 && strlen(symbol) <= MANGLED_MAX;
		_cleanup_free_ char *plain = mangled ? __cxa_demangle(symbol, NULL, NULL, &(int){0}) : NULL;

		public->symbol = symbol;
		public->name = plain ? labels_keep(catalog, "%s", plain) : symbol;
		function->is_setjmp = names_setjmp(symbol);
	}
	return function;
}

struct function *functions_find(struct binary *binary, uint64_t address)
{
	struct function *functions = ARRAY_ITEMS(struct function, &binary->functions);
	size_t low = 0, high = ARRAY_COUNT(struct function, &binary->functions);

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].public.address <= address)
			low = middle;
		else
			high = middle;
	}
	return prepare(binary, &functions[low]);
}

int sinkd_binary_list_functions(const struct sinkd_binary *public, sinkd_function_fn callback, void *userdata,
				struct sinkd_error *error)
{
	struct binary *binary = container_of(public, struct binary, public);

	ARRAY_FOREACH(struct function, function, &binary->functions)
		if (function->public.kind == SINKD_FUNCTION_NAMED)
			callback(&prepare(binary, function)->public, userdata);
	return binary->catalog->error < 0 ? report_oom(error) : 0;
}
