/* SPDX-License-Identifier: MIT */
#include "output.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "fileio.h"

#define RELAY_SIZE MIB
#define BOUNCE_SIZE (256 * KIB)

int output_open(struct output *output, int fd, struct sinkd_error *error)
{
	struct stat status;

	output->fd = duplicate_fd(fd);
	if (output->fd < 0)
		return output_fail(output, output->fd, error);
	if (fstat(output->fd, &status) < 0)
		return output_fail(output, negative_errno(), error);

	output->may_break = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	return 0;
}

void output_done(struct output *output)
{
	closep(&output->fd);
	closep(&output->relay[0]);
	closep(&output->relay[1]);
	buffer_done(&output->bounce);
}

int output_fail(struct output *output, int code, struct sinkd_error *error)
{
	(void)report(error_first(&output->failure), SINKD_ERROR_IO, code, "cannot write the recording: %m");
	(void)error_forward(error, &output->failure);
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

static struct pipe_guard guard_begin(const struct output *output)
{
	struct pipe_guard guard = {.active = output->may_break};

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
static int await_room(const struct output *output)
{
	if (errno == EAGAIN)
		(void)poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
	else if (errno != EINTR)
		return negative_errno();
	return 0;
}

static int write_parts(const struct output *output, struct frame_cursor first, struct frame_cursor second)
{
	struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
	int r = 0;

	while (r >= 0 && parts[0].iov_len + parts[1].iov_len > 0) {
		ssize_t n = writev(output->fd, parts, ELEMENTSOF(parts));
		if (n <= 0)
			r = n < 0 ? await_room(output) : -EIO;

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

int output_write(struct output *output, struct frame_cursor first, struct frame_cursor second,
		 struct sinkd_error *error)
{
	struct pipe_guard guard = guard_begin(output);

	int r = guard_end(&guard, write_parts(output, first, second));
	return r < 0 ? output_fail(output, r, error) : 0;
}

static uint8_t *get_bounce(struct output *output)
{
	return output->bounce.data ? output->bounce.data : buffer_extend(&output->bounce, BOUNCE_SIZE);
}

static int empty_relay_by_copying(struct output *output, size_t size)
{
	uint8_t *bounce = get_bounce(output);
	int r = bounce ? 0 : -ENOMEM;

	while (r >= 0 && size > 0) {
		ssize_t n = TEMP_FAILURE_RETRY(read(output->relay[0], bounce, BOUNCE_SIZE));
		if (n <= 0)
			return -EIO;
		r = write_parts(output, (struct frame_cursor){bounce, (size_t)n}, (struct frame_cursor){0});
		size -= (size_t)n;
	}
	return r;
}

static int empty_relay(struct output *output, size_t size)
{
	int r = 0;

	while (r >= 0 && size > 0 && !output->no_splice_out) {
		ssize_t n = splice(output->relay[0], NULL, output->fd, NULL, size, 0);

		if (n > 0)
			size -= (size_t)n;
		else if (n < 0 && errno == EINVAL)
			output->no_splice_out = true;
		else
			r = n < 0 ? await_room(output) : -EIO;
	}
	return r < 0 || size == 0 ? r : empty_relay_by_copying(output, size);
}

/*
 * The trace is copied once, into the file. It goes by way of a pipe of our own because splice holds its
 * source's lock while it writes, which would keep the daemon from refilling the pipe meanwhile.
 */
static int move_by_splicing(struct output *output, struct sinkd_reader *reader, struct sinkd_error *error)
{
	ssize_t n = splice(reader->fd, NULL, output->relay[1], NULL, MIN(reader->unread, RELAY_SIZE), 0);

	if (n < 0 && (errno == EINVAL || errno == ENOSYS || errno == EPERM)) {
		output->no_splice_in = true;
		return 0;
	}
	if (n <= 0)
		return reader_report_short_read(reader, n, error);

	reader->unread -= (size_t)n;
	struct pipe_guard guard = guard_begin(output);
	int r = guard_end(&guard, empty_relay(output, (size_t)n));
	return r < 0 ? output_fail(output, r, error) : 0;
}

static int move_by_copying(struct output *output, struct sinkd_reader *reader, struct sinkd_error *error)
{
	uint8_t *bounce = get_bounce(output);
	if (!bounce)
		return output_fail(output, -ENOMEM, error);

	ssize_t n = read(reader->fd, bounce, MIN(reader->unread, BOUNCE_SIZE));
	if (n <= 0)
		return reader_report_short_read(reader, n, error);

	reader->unread -= (size_t)n;
	return output_write(output, (struct frame_cursor){bounce, (size_t)n}, (struct frame_cursor){0},
			    error);
}

static void open_relay(struct output *output)
{
	if (pipe2(output->relay, O_CLOEXEC) < 0)
		output->no_splice_in = true;
	else
		(void)fcntl(output->relay[1], F_SETPIPE_SZ, (int)RELAY_SIZE);
}

int output_move_rest(struct output *output, struct sinkd_reader *reader, struct sinkd_error *error)
{
	int r = 0;

	if (reader->unread > 0 && output->relay[0] < 0 && !output->no_splice_in)
		open_relay(output);
	while (r >= 0 && reader->unread > 0)
		r = output->no_splice_in ? move_by_copying(output, reader, error)
					 : move_by_splicing(output, reader, error);
	return r;
}
