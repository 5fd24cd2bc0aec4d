/* SPDX-License-Identifier: MIT */
/*
 * Several fds wrapped in one: a socket with a single message that is never taken out.
 *
 * Whatever came from a client is stored like this. systemd calls fstat on each fd that it is given, which a
 * client's FUSE server could hold up for ever. It also drops an fd that it has already, and two leases can
 * share one.
 */
#pragma once

#include "macro.h"

#define PARCEL_SLOTS 64

/* An empty slot is -1. */
struct parcel {
	int fds[PARCEL_SLOTS];
};

struct parcel parcel_empty(void);

/* Returns the socket. The parcel's fds are borrowed. */
int parcel_wrap(const struct parcel *parcel);

/* Fills an empty parcel with new copies of the fds, and leaves the socket as it was. */
int parcel_unwrap(int socket, struct parcel *parcel);

/* For a parcel that was unwrapped. */
void parcel_done(struct parcel *parcel);
