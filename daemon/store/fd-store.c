/* SPDX-License-Identifier: MIT */
#include "fd-store.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "cleanup.h"
#include "list.h"

/* An fd in the store, whose name there is ID.PART. */
struct part {
	TAILQ_ENTRY(part) link;
	char name[PART_NAME_MAX];
	int inherited_fd; /* our copy, until the shelf is adopted; else -1 */
	bool borrowed;
};

struct shelf {
	TAILQ_ENTRY(shelf) link;
	struct fd_store *store;
	uint64_t id;
	uid_t uid;
	bool unclaimed; /* inherited, and not yet handed out */
	TAILQ_HEAD(, part) parts;
	unsigned n_parts;
};

struct fd_store {
	TAILQ_HEAD(, shelf) shelves;
	unsigned n_strays;
};

static struct part *find_part(const struct shelf *shelf, const char *name)
{
	struct part *part;

	TAILQ_FOREACH(part, &shelf->parts, link)
		if (streq(part->name, name))
			return part;
	return NULL;
}

static struct part *part_new(struct shelf *shelf, const char *name)
{
	struct part *part = malloc(sizeof(*part));
	if (!part)
		return NULL;

	*part = (struct part){.inherited_fd = -1};
	(void)snprintf(part->name, sizeof(part->name), "%s", name);
	TAILQ_INSERT_TAIL(&shelf->parts, part, link);
	shelf->n_parts++;
	return part;
}

static void part_free(struct shelf *shelf, struct part *part)
{
	TAILQ_REMOVE(&shelf->parts, part, link);
	shelf->n_parts--;
	closep(&part->inherited_fd);
	free(part);
}

static void part_remove(struct shelf *shelf, struct part *part)
{
	(void)sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%" PRIu64 ".%s", shelf->id, part->name);
	part_free(shelf, part);
}

struct shelf *shelf_new(struct fd_store *store, uint64_t id, uid_t uid)
{
	struct shelf *shelf = malloc(sizeof(*shelf));
	if (!shelf)
		return NULL;

	*shelf = (struct shelf){.store = store, .id = id, .uid = uid};
	TAILQ_INIT(&shelf->parts);
	TAILQ_INSERT_TAIL(&store->shelves, shelf, link);
	return shelf;
}

static void shelf_free(struct shelf *shelf)
{
	TAILQ_FOREACH_SAFE(part, &shelf->parts, link)
		part_free(shelf, part);
	TAILQ_REMOVE(&shelf->store->shelves, shelf, link);
	free(shelf);
}

struct shelf *shelf_clear(struct shelf *shelf)
{
	if (!shelf)
		return NULL;
	TAILQ_FOREACH_SAFE(part, &shelf->parts, link)
		part_remove(shelf, part);
	shelf_free(shelf);
	return NULL;
}

uint64_t shelf_id(const struct shelf *shelf)
{
	return shelf->id;
}

bool shelf_has(const struct shelf *shelf, const char *part)
{
	return find_part(shelf, part) != NULL;
}

/* systemd does not answer, so we count for ourselves. */
static bool has_room(const struct fd_store *store, uid_t uid)
{
	const struct shelf *shelf;
	unsigned all = 0, own = 0;

	TAILQ_FOREACH(shelf, &store->shelves, link) {
		all += shelf->n_parts;
		own += shelf->uid == uid ? shelf->n_parts : 0;
	}
	return all < FD_STORE_MAX && (uid == 0 || own < FD_STORE_PER_UID_MAX);
}

int shelf_put(struct shelf *shelf, const char *part, int fd)
{
	char message[128];

	if (!has_room(shelf->store, shelf->uid))
		return -ENOSPC;
	if (!part_new(shelf, part))
		return -ENOMEM;
	/* Without FDPOLL=0, systemd would drop a parcel, whose other end is closed. */
	(void)snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%" PRIu64 ".%s", shelf->id,
		       part);
	int r = sd_pid_notify_with_fds(0, 0, message, &fd, 1);
	return MIN(r, 0);
}

void shelf_remove(struct shelf *shelf, const char *part)
{
	struct part *found = find_part(shelf, part);

	if (found)
		part_remove(shelf, found);
}

int shelf_borrow(struct shelf *shelf, const char *part)
{
	struct part *found = find_part(shelf, part);

	if (!found || found->inherited_fd < 0)
		return -ENOENT;
	found->borrowed = true;
	return found->inherited_fd;
}

void shelf_adopt(struct shelf *shelf, uid_t uid)
{
	shelf->uid = uid;
	TAILQ_FOREACH_SAFE(part, &shelf->parts, link)
		if (part->borrowed)
			closep(&part->inherited_fd);
		else
			part_remove(shelf, part);
}

static struct shelf *need_shelf(struct fd_store *store, uint64_t id)
{
	struct shelf *shelf;

	TAILQ_FOREACH(shelf, &store->shelves, link)
		if (shelf->id == id)
			return shelf;
	shelf = shelf_new(store, id, 0);
	if (shelf)
		shelf->unclaimed = true;
	return shelf;
}

/* Takes over the fd, whatever the result. */
static int inherit(struct fd_store *store, const char *name, int inherited_fd)
{
	_cleanup_close_ int fd = inherited_fd;
	char *dot;

	uint64_t id = strtoull(name, &dot, 10);
	if (*name < '1' || *name > '9' || id == UINT64_MAX || *dot != '.' || strlen(dot) > PART_NAME_MAX) {
		(void)sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s", name);
		store->n_strays++;
		return 0;
	}

	struct shelf *shelf = need_shelf(store, id);
	struct part *part = shelf ? part_new(shelf, dot + 1) : NULL;
	if (!part)
		return -ENOMEM;
	part->inherited_fd = take_fd(&fd);
	return 0;
}

DEFINE_CLEANUP(struct fd_store *, fd_store_free)

int fd_store_new(struct fd_store **ret)
{
	_cleanup_free_ char **names = NULL;

	*ret = NULL;
	if (!getenv("NOTIFY_SOCKET"))
		return 0;

	_cleanup_(fd_store_freep) struct fd_store *store = calloc(1, sizeof(*store));
	if (!store)
		return -ENOMEM;
	TAILQ_INIT(&store->shelves);

	int n = sd_listen_fds_with_names(true, &names), r = MIN(n, 0);
	for (int i = 0; i < n; i++) {
		if (r == 0)
			r = inherit(store, names[i], SD_LISTEN_FDS_START + i);
		free(names[i]);
	}
	if (r < 0)
		return r;
	*ret = TAKE_PTR(store);
	return 0;
}

struct fd_store *fd_store_free(struct fd_store *store)
{
	if (!store)
		return NULL;
	TAILQ_FOREACH_SAFE(shelf, &store->shelves, link)
		shelf_free(shelf);
	free(store);
	return NULL;
}

struct shelf *fd_store_next_inherited(struct fd_store *store)
{
	struct shelf *shelf, *lowest = NULL;

	TAILQ_FOREACH(shelf, &store->shelves, link)
		if (shelf->unclaimed && (!lowest || shelf->id < lowest->id))
			lowest = shelf;
	if (lowest)
		lowest->unclaimed = false;
	return lowest;
}

unsigned fd_store_count_strays(const struct fd_store *store)
{
	return store->n_strays;
}
