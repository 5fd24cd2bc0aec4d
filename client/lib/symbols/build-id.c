/* SPDX-License-Identifier: MIT */
#include "build-id.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#define NOTES_SIZE_MAX (64 * KIB)
#define PROGRAM_HEADERS_MAX 256U

struct build_id build_id_of_notes(struct frame_cursor notes)
{
	struct build_id id = {0};
	Elf64_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= notes.size;) {
		memcpy(&note, notes.data + at, sizeof(note));
		uint64_t name_at = at + sizeof(note);
		uint64_t value_at = name_at + align_up(note.n_namesz, 4);

		if (value_at + note.n_descsz > notes.size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    memcmp(notes.data + name_at, "GNU", sizeof("GNU")) == 0) {
			id.size = (uint8_t)MIN(note.n_descsz, BUILD_ID_MAX); /* perf cuts a longer one too */
			memcpy(id.bytes, notes.data + value_at, id.size);
			break;
		}
		at = value_at + align_up(note.n_descsz, 4);
	}
	return id;
}

/* Looks in the program headers, as the kernel does. It frees the handle. */
static struct build_id build_id_of_elf(Elf *elf)
{
	struct build_id id = {0};
	size_t count = 0;
	GElf_Phdr header;

	if (elf && elf_getphdrnum(elf, &count) < 0)
		count = 0;
	for (size_t i = 0; i < MIN(count, PROGRAM_HEADERS_MAX) && id.size == 0; i++) {
		if (!gelf_getphdr(elf, (int)i, &header) || header.p_type != PT_NOTE ||
		    header.p_filesz > NOTES_SIZE_MAX)
			continue;

		const Elf_Data *data =
			elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_BYTE);
		if (data)
			id = build_id_of_notes((struct frame_cursor){data->d_buf, data->d_size});
	}
	(void)elf_end(elf);
	return id;
}

struct build_id build_id_of_file(int fd)
{
	(void)elf_version(EV_CURRENT);
	return build_id_of_elf(
		elf_begin(fd, ELF_C_READ, NULL)); /* a mapped file that shrinks would raise SIGBUS */
}

struct build_id build_id_of_image(const struct buffer *image)
{
	(void)elf_version(EV_CURRENT);
	return build_id_of_elf(elf_memory((char *)image->data, image->size));
}

struct build_id build_id_of_mapping(const struct sinkd_mapping *mapping)
{
	struct build_id id = {.size = (uint8_t)mapping->build_id_size};

	memcpy(id.bytes, mapping->build_id, id.size);
	return id;
}

bool build_id_equal(struct build_id a, struct build_id b)
{
	return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

const char *build_id_format(struct build_id id, char buffer[static BUILD_ID_TEXT_MAX])
{
	buffer[0] = '\0';
	for (size_t i = 0; i < id.size; i++)
		(void)snprintf(buffer + 2 * i, 3, "%02x", id.bytes[i]);
	return buffer;
}

int open_regular_file(int dir_fd, const char *path)
{
	_cleanup_close_ int handle = openat(dir_fd, path, O_PATH | O_CLOEXEC);
	char self[64];
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.st_mode) ||
	    status.st_size < (off_t)sizeof(Elf32_Ehdr)) /* /proc's files have size 0 */
		return -ENOEXEC;

	(void)snprintf(self, sizeof(self), "/proc/self/fd/%d", handle);
	int fd = open(self, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? negative_errno() : fd;
}
