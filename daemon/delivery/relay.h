/* SPDX-License-Identifier: MIT */
/*
 * A thread that stands between the broker and one client's pipe.
 *
 * Whoever reads a pipe can hold its lock for as long as they like, by splicing to a full socket, say.
 * A write, even a non-blocking one, then sleeps, and so does a close. So the broker writes to a socket,
 * which has no such lock, and only this thread touches the pipe. It shares no memory, and copies nothing.
 */
#pragma once

/* What the relay sends back, a byte each. It closes the socket when it has finished. */
enum relay_news {
	RELAY_RECEIVED = 1, /* the client has read from the pipe, so the bus no longer holds it */
	RELAY_EMPTY,        /* everything is in the pipe */
};

/* Shut the socket down for writing to end the stream, or close it to cut the stream short. */
int relay_start(int *ret_socket, int *ret_pipe);
