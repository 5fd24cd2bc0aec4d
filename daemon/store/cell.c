/* SPDX-License-Identifier: MIT */
#include "cell.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "fileio.h"

#define MAGIC "SINKDCEL"

struct header {
	char magic[8];
	uint32_t offset;
	uint32_t size;
};

int cell_create(struct cell *cell, const char *name)
{
	*cell = (struct cell){.fd = memfd_create(name, MFD_CLOEXEC), .offset = sizeof(struct header)};
	return cell->fd < 0 ? negative_errno() : 0;
}

int cell_open(struct cell *cell, int fd, struct buffer *value)
{
	struct header header;
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || pread_full(fd, &header, sizeof(header), 0) < 0 ||
	    memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 || header.offset < sizeof(header) ||
	    header.size == 0 || header.size > CELL_VALUE_MAX ||
	    (off_t)header.offset + header.size > st.st_size)
		return -EBADMSG;

	uint8_t *bytes = buffer_extend(value, header.size);
	int r = bytes ? pread_full(fd, bytes, header.size, header.offset) : -ENOMEM;
	if (r < 0)
		return r;
	*cell = (struct cell){duplicate_fd(fd), header.offset, header.size};
	return MIN(cell->fd, 0);
}

/*
 * The new value goes before the old one if it fits there, and else behind it. Then the header points to it.
 */
int cell_write(struct cell *cell, const struct buffer *value)
{
	if (value->error < 0 || value->size > CELL_VALUE_MAX)
		return value->error ?: -EFBIG;

	bool fits_before = sizeof(struct header) + value->size <= cell->offset;
	struct header header = {MAGIC, fits_before ? (uint32_t)sizeof(header) : cell->offset + cell->size,
				(uint32_t)value->size};

	/* No signal interrupts a write within one page, so the header changes all at once. */
	int r = pwrite_full(cell->fd, value->data, value->size, header.offset)
			?: pwrite_full(cell->fd, &header, sizeof(header), 0);
	if (r < 0)
		return r;
	cell->offset = header.offset;
	cell->size = header.size;
	return fits_before && ftruncate(cell->fd, (off_t)cell->offset + cell->size) < 0 ? negative_errno()
											: 0;
}

void cell_done(struct cell *cell)
{
	closep(&cell->fd);
}

void cell_spoil(struct cell *cell)
{
	_unused_ int r = ftruncate(cell->fd, 0);

	cell_done(cell);
}
