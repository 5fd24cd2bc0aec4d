/* SPDX-License-Identifier: MIT */
/* systemd's fd store, which holds our fds from one run to the next. Each lease has a shelf in it. */
#pragma once

#include <sys/types.h>

#include "macro.h"

/*
 * As FileDescriptorStoreMax= in the unit. The names of all these fds come back in one environment variable,
 * and the kernel would refuse to start us with more than 128 KiB of them.
 */
#define FD_STORE_MAX 4096U
#define FD_STORE_PER_UID_MAX (FD_STORE_MAX / 4) /* except for root */

#define PART_NAME_MAX 9 /* with its NUL */

struct fd_store;
struct shelf;

/*
 * Takes over the fds that the last run has left. Outside systemd there is no store, and the result is NULL.
 */
int fd_store_new(struct fd_store **ret);

/* Whatever is in the store stays there. */
struct fd_store *fd_store_free(struct fd_store *store);

/* Hands out the last run's shelves, lowest id first. NULL at the end. */
struct shelf *fd_store_next_inherited(struct fd_store *store);

/* How many fds came with a name that is none of ours, and were thrown out. */
unsigned fd_store_count_strays(const struct fd_store *store);

/* A shelf belongs to the store, and lasts until it is cleared. NULL if out of memory. */
struct shelf *shelf_new(struct fd_store *store, uint64_t id, uid_t uid);

/* Takes every part out of the store, oldest first. Returns NULL. */
struct shelf *shelf_clear(struct shelf *shelf);

uint64_t shelf_id(const struct shelf *shelf);
bool shelf_has(const struct shelf *shelf, const char *part);

/* The fd is borrowed. -ENOSPC at either limit above. */
int shelf_put(struct shelf *shelf, const char *part, int fd);
void shelf_remove(struct shelf *shelf, const char *part);

/* Lends the fd of a part that the last run has left, or gives -ENOENT. */
int shelf_borrow(struct shelf *shelf, const char *part);

/* Ends the borrowing, removes the parts that nobody asked for, and counts the others as this user's. */
void shelf_adopt(struct shelf *shelf, uid_t uid);
