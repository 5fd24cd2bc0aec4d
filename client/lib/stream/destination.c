/* SPDX-License-Identifier: MIT */
#include "destination.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "fileio.h"

#define STAGING_SIZE MIB
#define BOUNCE_SIZE (256 * KIB)

int destination_open(struct destination *destination, int fd, struct sinkd_error *error)
{
	struct stat status;

	destination->fd = duplicate_fd(fd);
	if (destination->fd < 0)
		return destination_fail(destination, destination->fd, error);
	if (fstat(destination->fd, &status) < 0)
		return destination_fail(destination, negative_errno(), error);

	destination->may_break = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	return 0;
}

void destination_done(struct destination *destination)
{
	closep(&destination->fd);
	closep(&destination->staging[0]);
	closep(&destination->staging[1]);
	buffer_done(&destination->bounce);
}

int destination_fail(struct destination *destination, int code, struct sinkd_error *error)
{
	(void)report(error_first(&destination->failure), SINKD_ERROR_IO, code,
		     "cannot write the recording: %m");
	(void)error_forward(error, &destination->failure);
	return code;
}

int collect_late_error(int fd)
{
	int copy = duplicate_fd(fd);
	if (copy < 0)
		return copy;
	return close(copy) < 0 && errno != EINTR ? negative_errno() : 0;
}

/* Keeps a broken pipe from raising SIGPIPE in the caller. */
struct pipe_guard {
	bool active;
	sigset_t sigpipe;
	sigset_t old;
};

static struct pipe_guard guard_begin(const struct destination *destination)
{
	struct pipe_guard guard = {.active = destination->may_break};

	if (guard.active) {
		(void)sigemptyset(&guard.sigpipe);
		(void)sigaddset(&guard.sigpipe, SIGPIPE);
		(void)pthread_sigmask(SIG_BLOCK, &guard.sigpipe, &guard.old);
	}
	return guard;
}

static int guard_end(const struct pipe_guard *guard, int result)
{
	if (guard->active) {
		if (result == -EPIPE)
			(void)sigtimedwait(&guard->sigpipe, NULL, &(struct timespec){0});
		(void)pthread_sigmask(SIG_SETMASK, &guard->old, NULL);
	}
	return result;
}

/* After a write that failed: 0 to try again. */
static int await_room(const struct destination *destination)
{
	if (errno == EAGAIN)
		(void)poll(&(struct pollfd){.fd = destination->fd, .events = POLLOUT}, 1, -1);
	else if (errno != EINTR)
		return negative_errno();
	return 0;
}

static int write_parts(const struct destination *destination, struct frame_cursor first,
		       struct frame_cursor second)
{
	struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
	int r = 0;

	while (r >= 0 && parts[0].iov_len + parts[1].iov_len > 0) {
		ssize_t n = writev(destination->fd, parts, ELEMENTSOF(parts));
		if (n <= 0)
			r = n < 0 ? await_room(destination) : -EIO;

		FOREACH_ELEMENT(part, parts) {
			size_t done = n > 0 ? MIN((size_t)n, part->iov_len) : 0;

			if (done > 0)
				*part = (struct iovec){(uint8_t *)part->iov_base + done,
						       part->iov_len - done};
			n -= (ssize_t)done;
		}
	}
	return r;
}

int destination_write(struct destination *destination, struct frame_cursor first, struct frame_cursor second,
		      struct sinkd_error *error)
{
	struct pipe_guard guard = guard_begin(destination);

	int r = guard_end(&guard, write_parts(destination, first, second));
	return r < 0 ? destination_fail(destination, r, error) : 0;
}

static uint8_t *get_bounce(struct destination *destination)
{
	return destination->bounce.data ? destination->bounce.data
					: buffer_extend(&destination->bounce, BOUNCE_SIZE);
}

static int empty_staging_by_copying(struct destination *destination, size_t size)
{
	uint8_t *bounce = get_bounce(destination);
	int r = bounce ? 0 : -ENOMEM;

	while (r >= 0 && size > 0) {
		ssize_t n = TEMP_FAILURE_RETRY(read(destination->staging[0], bounce, BOUNCE_SIZE));
		if (n <= 0)
			return -EIO;
		r = write_parts(destination, (struct frame_cursor){bounce, (size_t)n},
				(struct frame_cursor){0});
		size -= (size_t)n;
	}
	return r;
}

static int empty_staging(struct destination *destination, size_t size)
{
	int r = 0;

	while (r >= 0 && size > 0 && !destination->no_splice_out) {
		ssize_t n = splice(destination->staging[0], NULL, destination->fd, NULL, size, 0);

		if (n > 0)
			size -= (size_t)n;
		else if (n < 0 && errno == EINVAL)
			destination->no_splice_out = true;
		else
			r = n < 0 ? await_room(destination) : -EIO;
	}
	return r < 0 || size == 0 ? r : empty_staging_by_copying(destination, size);
}

/*
 * The trace is copied once, into the file. It goes by way of a pipe of our own because splice holds its
 * source's lock while it writes, which would keep the daemon from refilling the pipe meanwhile.
 */
static int move_by_splicing(struct destination *destination, struct sinkd_reader *reader,
			    struct sinkd_error *error)
{
	ssize_t n =
		splice(reader->fd, NULL, destination->staging[1], NULL, MIN(reader->unread, STAGING_SIZE), 0);

	if (n < 0 && (errno == EINVAL || errno == ENOSYS || errno == EPERM)) {
		destination->no_splice_in = true;
		return 0;
	}
	if (n <= 0)
		return reader_report_short_read(reader, n, error);

	reader->unread -= (size_t)n;
	struct pipe_guard guard = guard_begin(destination);
	int r = guard_end(&guard, empty_staging(destination, (size_t)n));
	return r < 0 ? destination_fail(destination, r, error) : 0;
}

static int move_by_copying(struct destination *destination, struct sinkd_reader *reader,
			   struct sinkd_error *error)
{
	uint8_t *bounce = get_bounce(destination);
	if (!bounce)
		return destination_fail(destination, -ENOMEM, error);

	ssize_t n = read(reader->fd, bounce, MIN(reader->unread, BOUNCE_SIZE));
	if (n <= 0)
		return reader_report_short_read(reader, n, error);

	reader->unread -= (size_t)n;
	return destination_write(destination, (struct frame_cursor){bounce, (size_t)n},
				 (struct frame_cursor){0}, error);
}

static void open_staging(struct destination *destination)
{
	if (pipe2(destination->staging, O_CLOEXEC) < 0)
		destination->no_splice_in = true;
	else
		(void)fcntl(destination->staging[1], F_SETPIPE_SZ, (int)STAGING_SIZE);
}

int destination_move_rest(struct destination *destination, struct sinkd_reader *reader,
			  struct sinkd_error *error)
{
	int r = 0;

	if (reader->unread > 0 && destination->staging[0] < 0 && !destination->no_splice_in)
		open_staging(destination);
	while (r >= 0 && reader->unread > 0)
		r = destination->no_splice_in ? move_by_copying(destination, reader, error)
					      : move_by_splicing(destination, reader, error);
	return r;
}
