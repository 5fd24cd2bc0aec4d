/* SPDX-License-Identifier: MIT */
#include "parcel.h"

#include <sys/socket.h>

#include "cleanup.h"

union control {
	struct cmsghdr header;
	uint8_t bytes[CMSG_SPACE(sizeof(struct parcel))];
};

struct parcel parcel_empty(void)
{
	struct parcel parcel;

	FOREACH_ELEMENT(fd, parcel.fds)
		*fd = -1;
	return parcel;
}

/* The message's text is a 64-bit mask of the slots that its fds belong in. */
int parcel_wrap(const struct parcel *parcel)
{
	union control control = {.bytes = {0}};
	uint64_t slots = 0;
	size_t size = 0;
	int pair[2];

	for (size_t i = 0; i < PARCEL_SLOTS; i++)
		if (parcel->fds[i] >= 0) {
			slots |= UINT64_C(1) << i;
			memcpy(control.bytes + CMSG_LEN(size), &parcel->fds[i], sizeof(int));
			size += sizeof(int);
		}
	control.header.cmsg_len = CMSG_LEN(size);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return negative_errno();
	_cleanup_close_ int sender = pair[0], receiver = pair[1];
	struct msghdr message = {.msg_iov = &(struct iovec){&slots, sizeof(slots)},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_SPACE(size)};
	return sendmsg(sender, &message, MSG_NOSIGNAL) < 0 ? negative_errno() : take_fd(&receiver);
}

int parcel_unwrap(int socket, struct parcel *parcel)
{
	union control control = {.bytes = {0}};
	uint64_t slots = 0;
	struct msghdr message = {.msg_iov = &(struct iovec){&slots, sizeof(slots)},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};
	size_t size = 0;

	ssize_t n = recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (n < 0)
		return negative_errno();

	for (size_t i = 0; i < PARCEL_SLOTS; i++) {
		if ((slots >> i & 1) == 0)
			continue;
		if (control.header.cmsg_type != SCM_RIGHTS || control.header.cmsg_len <= CMSG_LEN(size))
			return -EBADMSG;
		memcpy(&parcel->fds[i], control.bytes + CMSG_LEN(size), sizeof(int));
		size += sizeof(int);
	}
	return n == sizeof(slots) ? 0 : -EBADMSG;
}

void parcel_done(struct parcel *parcel)
{
	FOREACH_ELEMENT(fd, parcel->fds)
		closep(fd);
}
