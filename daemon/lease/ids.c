/* SPDX-License-Identifier: MIT */
#include "ids.h"

#include <inttypes.h>
#include <limits.h>

#include "audit.h"
#include "cleanup.h"
#include "clock.h"
#include "fileio.h"
#include "units.h"

#define ID_FILE "next-lease-id"
#define BLOCK 1000

/* At a fixed width, so that one write replaces the text whole. */
static int reserve(struct ids *ids, uint64_t count)
{
	char text[32];

	ids->reserved = ids->next + count;
	int length = snprintf(text, sizeof(text), "%020" PRIu64 "\n", ids->reserved);
	return pwrite_full(ids->fd, text, (size_t)length, 0);
}

static int resume(struct ids *ids, const char *state_directory)
{
	char path[PATH_MAX], text[32];

	(void)snprintf(path, sizeof(path), "%s/" ID_FILE, state_directory);
	int r = read_text_at(AT_FDCWD, path, text, sizeof(text));
	/* A crash between making the file and writing it leaves it empty, before any id was given out. */
	if (r == -ENOENT || (r == 0 && *text == '\0'))
		ids->next = 1;
	else if (r < 0 || parse_u64(text, &ids->next) < 0)
		return -EBADMSG;

	ids->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	if (ids->fd < 0)
		return negative_errno();
	r = reserve(ids, BLOCK);
	return r == 0 && fdatasync(ids->fd) < 0 ? negative_errno() : r;
}

void ids_init(struct ids *ids, const char *state_directory)
{
	*ids = (struct ids){.fd = -1};
	int r = state_directory ? resume(ids, state_directory) : -ENOENT;
	if (r >= 0)
		return;
	if (state_directory)
		audit_note(LOG_WARNING,
			   "Cannot use %s/" ID_FILE " (%s), so lease ids are long; remove it to count from 1",
			   state_directory, strerror(-r));
	closep(&ids->fd);
	ids->next = now_usec(CLOCK_REALTIME);
}

void ids_done(struct ids *ids)
{
	/* This gives back the reserved ids that were not used, so only a crash skips any. */
	if (ids->fd >= 0)
		(void)reserve(ids, 0);
	closep(&ids->fd);
}

uint64_t ids_take(struct ids *ids)
{
	if (ids->fd >= 0 && ids->next >= ids->reserved)
		(void)reserve(ids, BLOCK);
	return ids->next++;
}

void ids_skip(struct ids *ids, uint64_t id)
{
	ids->next = MAX(ids->next, id + 1);
}
