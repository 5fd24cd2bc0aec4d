/* SPDX-License-Identifier: MIT */
#include "binaries.h"

#include <search.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "cache.h"
#include "locate.h"
#include "text.h"

#define BINARIES_MAX 65536U
#define PINS_MAX 1024U
#define SHOWN_PATH_MAX 512U

/*
 * The stream is not read during a copy, so a long one could make the reader lose trace. Small binaries are
 * still copied at once, because a pin does not protect a file from being overwritten in place.
 */
#define COPY_BUDGET (16 * MIB)

struct binaries binaries_make(unsigned flags)
{
	struct rlimit files = {0};

	(void)getrlimit(RLIMIT_NOFILE, &files);
	return (struct binaries){
		.listed = !(flags & SINKD_WRITE_NO_BUILD_IDS),
		.cached = !(flags & (SINKD_WRITE_NO_BUILD_IDS | SINKD_WRITE_NO_BUILD_ID_CACHE)),
		.cache_fd = -1,
		.copy_budget = COPY_BUDGET,
		.pins_left = MIN(files.rlim_cur / 4, PINS_MAX), /* the other fds are the caller's */
	};
}

void binaries_done(struct binaries *binaries)
{
	for (struct binary *binary = binaries->first; binary; binary = binary->next)
		closep(&binary->pinned_fd);
	tdestroy(TAKE_PTR(binaries->tree), free);
	closep(&binaries->cache_fd);
}

static int cache_file(struct binaries *binaries, struct binary *binary)
{
	uint64_t cached_size = cache_lookup(binaries->cache_fd, binary->id, binary->path);
	_cleanup_close_ int fd = binary->pinned_fd >= 0
					 ? take_fd(&binary->pinned_fd)
					 : locate_binary(binary->path, binary->id, binary->pid);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return cached_size > 0 ? 0 : MIN(fd, -1);
	if (cached_size >= (uint64_t)status.st_size) /* a smaller copy is stripped, and is replaced */
		return 0;
	if ((uint64_t)status.st_size <= binaries->copy_budget) {
		binaries->copy_budget -= (uint64_t)status.st_size;
		return cache_add_file(binaries->cache_fd, binary->id, binary->path, fd);
	}

	binary->copy_due = true;
	if (binaries->pins_left > 0) {
		binaries->pins_left--;
		binary->pinned_fd = take_fd(&fd);
	}
	return 0;
}

/* Returns why perf will not find the binary on another machine, or 0. */
static int cache(struct binaries *binaries, struct binary *binary)
{
	if (binaries->cached && binaries->cache_fd < 0) {
		binaries->cache_fd = cache_open();
		binaries->cached = binaries->cache_fd != -EOPNOTSUPP;
	}
	if (!binaries->cached) /* the user will bring the binaries, but cannot bring a memfd */
		return path_is_anonymous(binary->path) ? -ENOENT : 0;
	if (binary->id.size == 0)
		return -ENOKEY;
	if (binaries->cache_fd < 0)
		return binaries->cache_fd;

	if (!streq(binary->path, VDSO_NAME))
		return cache_file(binaries, binary);
	if (cache_lookup(binaries->cache_fd, binary->id, binary->path) > 0)
		return 0;
	return binaries->host ? cache_add_vdso(binaries->cache_fd, binary->id, &binaries->host->vdso)
			      : -ENOENT;
}

/* A container's file is out of reach through a process that has exited, but another there may still run. */
static void look_again(struct binaries *binaries, struct binary *binary, uint32_t pid)
{
	if ((binary->miss != -ENOENT && binary->miss != -ESTALE) || pid == binary->pid)
		return;
	binary->pid = pid;
	binary->miss = cache(binaries, binary);
}

static int compare_binaries(const void *first, const void *second)
{
	const struct binary *a = first;
	const struct binary *b = second;
	int order = strcmp(a->path, b->path);

	return order != 0 ? order : memcmp(&a->id, &b->id, sizeof(a->id));
}

static struct binary *remember(struct binaries *binaries, const struct binary *binary)
{
	size_t size = strlen(binary->path) + 1;
	struct binary *copy = malloc(sizeof(*copy) + size);
	if (!copy)
		return NULL;

	*copy = *binary;
	copy->path = memcpy(copy + 1, binary->path, size);
	if (!tsearch(copy, &binaries->tree, compare_binaries)) {
		free(copy);
		return NULL;
	}
	*(binaries->last ? &binaries->last->next : &binaries->first) = copy;
	binaries->last = copy;
	binaries->count++;
	return copy;
}

int binaries_add(struct binaries *binaries, const struct perf_event_header *record)
{
	struct sinkd_mapping mapping;

	if (record_get_mapping(record, &mapping) <= 0 || mapping.anonymous ||
	    (mapping.build_id_size == 0 && mapping.path[0] != '/'))
		return 0;

	struct binary sought = {
		.id = build_id_of_mapping(&mapping),
		.kernel = mapping.pid == KERNEL_PID,
		.pinned_fd = -1,
		.pid = binaries->local ? mapping.pid : 0,
		.path = mapping.path,
	};
	if (sought.kernel && strncmp(sought.path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		sought.path = KERNEL_NAME;
	if (binaries->first_pid == 0 && !sought.kernel)
		binaries->first_pid = sought.pid;

	struct binary **known = (struct binary **)tfind(&sought, &binaries->tree, compare_binaries);
	if (known) {
		look_again(binaries, *known, sought.pid);
		return 0;
	}
	if (binaries->count == BINARIES_MAX) {
		binaries->overflowed = true;
		return 0;
	}

	struct binary *binary = remember(binaries, &sought);
	if (!binary)
		return -ENOMEM;
	if (!binary->kernel && (binary->path[0] == '/' || streq(binary->path, VDSO_NAME)))
		binary->miss = cache(binaries, binary);
	look_again(binaries, binary, binaries->first_pid);
	return 0;
}

void binaries_finish(struct binaries *binaries)
{
	binaries->copy_budget = UINT64_MAX;
	for (struct binary *binary = binaries->first; binary; binary = binary->next) {
		if (binary->copy_due)
			binary->miss = cache_file(binaries, binary);
		binary->copy_due = false;
	}
}

static const char *describe_miss(int miss)
{
	if (miss == -ENOKEY)
		return "no build-id is known for it, so perf needs the same file at that path";
	return miss == -ESTALE ? "it is no longer the file that ran" : strerror(-miss);
}

void binaries_warn(const struct binaries *binaries, char *text, size_t size)
{
	const size_t room_for_one = SHOWN_PATH_MAX + 256;
	size_t named = 0;
	size_t unnamed = 0;

	for (const struct binary *binary = binaries->first; binary; binary = binary->next) {
		char path[SHOWN_PATH_MAX];

		if (binary->miss == 0)
			continue;
		if (named > 0 && strlen(text) + room_for_one > size) {
			unnamed++;
			continue;
		}
		if (named++ == 0)
			warning_begin(text, size, "perf's build-id cache lacks");
		text_append(text, size, "%s %s: %s", named > 1 ? ", and" : "",
			    text_escape(path, sizeof(path), binary->path), describe_miss(binary->miss));
	}
	if (unnamed > 0)
		text_append(text, size, ", and %zu more", unnamed);
	if (binaries->overflowed && binaries->listed)
		warning_begin(text, size, "only the first %u binaries are listed and cached", BINARIES_MAX);
}
