/* SPDX-License-Identifier: MIT */
#include "fileio.h"

#include "cleanup.h"

int read_text_at(int dir_fd, const char *path, char *buffer, size_t size)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t used = 0;

	if (fd < 0)
		return negative_errno();
	for (;;) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, buffer + used, size - used));

		if (n < 0)
			return negative_errno();
		if (n == 0)
			break;
		used += (size_t)n;
		if (used == size)
			return -EFBIG;
	}
	if (used > 0 && buffer[used - 1] == '\n')
		used--;
	buffer[used] = '\0';
	return 0;
}

/* Accounts for one read or write of a loop. */
static int advance(ssize_t n, size_t *done, int error_at_end)
{
	if (n < 0)
		return errno == EINTR ? 0 : negative_errno();
	*done += (size_t)n;
	return n == 0 ? error_at_end : 0;
}

int pread_full(int fd, void *bytes, size_t size, uint64_t offset)
{
	int r = 0;

	for (size_t done = 0; r == 0 && done < size;)
		r = advance(pread(fd, (uint8_t *)bytes + done, size - done, (off_t)(offset + done)), &done,
			    -ENODATA);
	return r;
}

int pwrite_full(int fd, const void *bytes, size_t size, uint64_t offset)
{
	int r = 0;

	for (size_t done = 0; r == 0 && done < size;)
		r = advance(pwrite(fd, (const uint8_t *)bytes + done, size - done, (off_t)(offset + done)),
			    &done, -EIO);
	return r;
}

int write_full(int fd, const void *bytes, size_t size)
{
	int r = 0;

	for (size_t done = 0; r == 0 && done < size;)
		r = advance(write(fd, (const uint8_t *)bytes + done, size - done), &done, -EIO);
	return r;
}

int duplicate_fd(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);

	return copy < 0 ? negative_errno() : copy;
}
