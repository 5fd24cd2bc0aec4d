/* SPDX-License-Identifier: MIT */
#include "control.h"

#include <poll.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "fileio.h"
#include "names.h"
#include "units.h"

/* Bounds one read, so that an endless command cannot keep sinkctl from saving the trace. */
#define CONTROL_READ_MAX 4096

static int parse_end(enum control_kind kind, const char *text, size_t length, struct control_end *ret)
{
	uint64_t fd;

	if (length == 0 || length >= sizeof(ret->path))
		return -EINVAL;
	*(char *)mempcpy(ret->path, text, length) = '\0';
	if (kind == CONTROL_FIFO)
		return 0;
	if (parse_u64(ret->path, &fd) < 0 || fd > INT_MAX)
		return -EINVAL;
	ret->fd = (int)fd;
	return 0;
}

int control_parse(const char *text, struct control_spec *ret, struct failure *failure)
{
	*ret = (struct control_spec){0};
	if (strncmp(text, "fd:", strlen("fd:")) == 0)
		ret->kind = CONTROL_FD;
	else if (strncmp(text, "fifo:", strlen("fifo:")) == 0)
		ret->kind = CONTROL_FIFO;

	if (ret->kind != CONTROL_NONE) {
		const char *first = strchrnul(text, ':') + 1, *comma = strchrnul(first, ',');

		ret->has_acks = *comma == ',';
		if (parse_end(ret->kind, first, (size_t)(comma - first), &ret->commands) >= 0 &&
		    (!ret->has_acks || parse_end(ret->kind, comma + 1, strlen(comma + 1), &ret->acks) >= 0))
			return 0;
	}
	return fail(failure, -EINVAL, "--control takes fd:NUMBER[,NUMBER] or fifo:PATH[,PATH], not '%.80s'",
		    text);
}

static int open_end(enum control_kind kind, const struct control_end *end, int wrong_mode,
		    struct failure *failure)
{
	struct stat status;

	if (kind == CONTROL_FD) {
		int flags = fcntl(end->fd, F_GETFL);

		/* An fd that is close-on-exec cannot have come from the caller: sinkctl opened it. */
		if (flags < 0 || (flags & O_ACCMODE) == wrong_mode || fcntl(end->fd, F_GETFD) != 0)
			return fail(failure, -EBADF, "--control: fd %d is not open for %s", end->fd,
				    wrong_mode == O_WRONLY ? "reading" : "writing");

		int fd = duplicate_fd(end->fd);
		return fd < 0 ? fail(failure, fd, "--control: cannot use fd %d: %m", end->fd) : fd;
	}

	/* Read-write, so that opening does not wait for the other side and writers may come and go. */
	_cleanup_close_ int fd = open(end->path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(failure, negative_errno(), "--control: cannot open the FIFO '%s': %m", end->path);
	if (!S_ISFIFO(status.st_mode))
		return fail(failure, -EINVAL, "--control: '%s' is not a FIFO: make one with mkfifo",
			    end->path);
	return take_fd(&fd);
}

int control_open(struct control *control, const struct control_spec *spec, struct failure *failure)
{
	*control = (struct control){.fd = -1, .ack_fd = -1};
	if (spec->kind == CONTROL_NONE)
		return 0;

	int r = control->fd = open_end(spec->kind, &spec->commands, O_WRONLY, failure);
	if (r >= 0 && spec->has_acks)
		r = control->ack_fd = open_end(spec->kind, &spec->acks, O_RDONLY, failure);
	return MIN(r, 0);
}

void control_done(struct control *control)
{
	closep(&control->fd);
	closep(&control->ack_fd);
}

/* The caller may share the open file, so it is polled instead of being made non-blocking. */
static bool is_ready(int fd, short events)
{
	return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

static enum control_command command_from_line(const char *line)
{
	static const char *const names[] = {
		[CONTROL_UNKNOWN] = "",          [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable",
		[CONTROL_SNAPSHOT] = "snapshot", [CONTROL_STOP] = "stop",     [CONTROL_PING] = "ping",
		[CONTROL_EVLIST] = "evlist",
	};
	int index = name_lookup(names, ELEMENTSOF(names), line);

	return index < 0 ? CONTROL_UNKNOWN : (enum control_command)index;
}

/* As in perf, a command ends at a newline, at a NUL, or where the writer stopped. */
bool control_read(struct control *control, enum control_command *ret)
{
	size_t length = 0;

	for (size_t i = 0; i < CONTROL_READ_MAX && is_ready(control->fd, POLLIN); i++) {
		char c;
		ssize_t n = read(control->fd, &c, 1);

		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			control->exhausted = true;
		if (n <= 0 || (length > 0 && (c == '\n' || c == '\0')))
			break;
		if (c != '\n' && c != '\r' && c != '\0' && length < sizeof(control->line) - 1)
			control->line[length++] = c;
	}
	control->line[length] = '\0';
	*ret = command_from_line(control->line);
	return length > 0;
}

void control_acknowledge(const struct control *control)
{
	/* perf sends the NUL too, and programs written for it read five bytes. */
	static const char ack[] = "ack\n";

	if (is_ready(control->ack_fd, POLLOUT))
		(void)write_full(control->ack_fd, ack, sizeof(ack));
}
