/* SPDX-License-Identifier: MIT */
#include "filter.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cleanup.h"
#include "text.h"
#include "units.h"

#define BLANKS " \t\n"
#define SEPARATORS "," BLANKS
#define FILTER_TEXT_MAX 65536

static const char *const kind_names[] = {
	[SINKD_FILTER_RANGE] = "filter",
	[SINKD_FILTER_START] = "start",
	[SINKD_FILTER_STOP] = "stop",
};

/* The kind whose keyword starts the text, or -ENOENT. */
static int kind_at(const char *text)
{
	size_t length = strcspn(text, BLANKS);

	for (size_t i = SINKD_FILTER_RANGE; i < ELEMENTSOF(kind_names); i++)
		if (text[length] != '\0' && strlen(kind_names[i]) == length &&
		    strncmp(text, kind_names[i], length) == 0)
			return (int)i;
	return -ENOENT;
}

/* Steps over the mark and the blanks around it, if it comes next. */
static bool take_mark(const char **text, char mark)
{
	const char *at = *text + strspn(*text, BLANKS);

	if (*at != mark)
		return false;
	*text = at + 1 + strspn(at + 1, BLANKS);
	return true;
}

static int parse_occurrence(const char **text, const char *user, int *ret, struct failure *failure)
{
	size_t digits = strspn(*text, "0123456789");

	if (**text == 'g' || **text == 'G') {
		*ret = OCCURRENCE_GLOBAL;
		(*text)++;
		return 0;
	}
	if (digits == 0 || digits > 4)
		return fail(failure, -EINVAL, "in a %s, '#' takes a number below 10000 or 'g', as in main #2",
			    user);
	*ret = (int)strtol(*text, NULL, 10);
	*text += digits;
	return 0;
}

int place_parse(const char **text, const char *user, struct place *ret, struct failure *failure)
{
	size_t length = strcspn(*text, "/@#" SEPARATORS);

	if (length == 0)
		return fail(failure, -EINVAL, "a %s needs a symbol or a number at '%.40s'", user, *text);
	if (length >= FILTER_SYMBOL_MAX)
		return fail(failure, -E2BIG, "a symbol may be at most %d bytes long", FILTER_SYMBOL_MAX - 1);

	*ret = (struct place){.occurrence = OCCURRENCE_ONLY};
	memcpy(ret->symbol, *text, length);
	*text += length;
	if (!isdigit((unsigned char)ret->symbol[0]))
		return take_mark(text, '#') ? parse_occurrence(text, user, &ret->occurrence, failure) : 0;

	if (parse_u64(ret->symbol, &ret->number) < 0)
		return fail(failure, -EINVAL, "'%s' in a %s is not a number: write 4096 or 0x1000",
			    ret->symbol, user);
	ret->symbol[0] = '\0';
	return 0;
}

/* A path may hold blanks and commas, so it runs up to the next filter's keyword. */
static size_t bare_path_length(const char *text)
{
	for (size_t length = strcspn(text, SEPARATORS);; length += strcspn(text + length, SEPARATORS)) {
		size_t next = length + strspn(text + length, SEPARATORS);

		if (text[next] == '\0' || kind_at(text + next) >= 0)
			return length;
		length = next;
	}
}

static int parse_path(const char **text, char path[static PATH_MAX], struct failure *failure)
{
	bool quoted = **text == '"' || **text == '\'';
	const char *start = *text + quoted;
	const char *end = quoted ? strchr(start, **text) : start + bare_path_length(start);

	if (!end)
		return fail(failure, -EINVAL, "the path in a filter lacks its closing quote");
	if (end == start || end - start >= PATH_MAX)
		return fail(failure, -EINVAL, "in a filter, '@' takes a path of 1 to %d bytes", PATH_MAX - 1);
	*(char *)mempcpy(path, start, (size_t)(end - start)) = '\0';
	*text = end + quoted;
	return 0;
}

static bool is_whole_file(const struct filter *filter)
{
	return streq(filter->start.symbol, "*");
}

static int check_filter(const struct filter *filter, struct failure *failure)
{
	bool is_range = filter->kind == SINKD_FILTER_RANGE;

	if (is_whole_file(filter) && (!is_range || filter->has_extent || !*filter->path))
		return fail(failure, -EINVAL, "'*' stands for a whole file, as in 'filter * @ FILE'");
	if (!is_range && filter->has_extent)
		return fail(failure, -EINVAL, "'%s' takes one place, without a size",
			    kind_names[filter->kind]);
	if (is_range && !*filter->start.symbol && !filter->has_extent)
		return fail(failure, -EINVAL, "a range needs its size, as in 'filter 0x%" PRIx64 " / 0x40'",
			    filter->start.number);
	return 0;
}

static int parse_filter(const char **text, struct filter *ret, struct failure *failure)
{
	int kind = kind_at(*text);
	if (kind < 0)
		return fail(failure, -EINVAL,
			    "'%.40s' is not a filter: write 'filter', 'start' or 'stop', then SYMBOL @ FILE",
			    *text);

	*ret = (struct filter){.kind = (enum sinkd_filter_kind)kind};
	*text += strlen(kind_names[kind]);
	*text += strspn(*text, BLANKS);

	int r = place_parse(text, "filter", &ret->start, failure);
	if (r >= 0 && take_mark(text, '/')) {
		ret->has_extent = true;
		r = place_parse(text, "filter", &ret->extent, failure);
	}
	if (r >= 0 && take_mark(text, '@'))
		r = parse_path(text, ret->path, failure);
	return r < 0 ? r : check_filter(ret, failure);
}

int filters_parse(struct filters *filters, const char *text, struct failure *failure)
{
	if (strnlen(text, FILTER_TEXT_MAX) == FILTER_TEXT_MAX)
		return fail(failure, -E2BIG, "--filter may be at most %d bytes long", FILTER_TEXT_MAX - 1);

	text += strspn(text, SEPARATORS);
	do {
		if (filters->count == FILTERS_MAX)
			return fail(failure, -E2BIG, "there can be at most %d filters", FILTERS_MAX);

		int r = parse_filter(&text, &filters->items[filters->count], failure);
		if (r < 0)
			return r;
		filters->count++;
		text += strspn(text, SEPARATORS);
	} while (*text != '\0');
	return 0;
}

/* A filter's file, and where to look for its debug file. The fd is -1 for a filter on the kernel. */
struct source {
	int fd;
	uint64_t size;
	char path[PATH_MAX + 32];
	char debug_roots[128];
};

static void source_done(struct source *source)
{
	closep(&source->fd);
}

static int locate(const struct source *source, const struct place *place, struct symbol *ret,
		  struct failure *failure)
{
	if (!*place->symbol) {
		*ret = (struct symbol){.start = place->number};
		return 0;
	}
	if (source->fd < 0)
		return symbol_in_kernel("/proc/kallsyms", place->symbol, place->occurrence, ret, failure);
	return symbol_in_file(source->fd, source->path, source->debug_roots, place->symbol, place->occurrence,
			      ret, failure);
}

static int measure(const struct filter *filter, const struct source *source, struct symbol *range,
		   struct failure *failure)
{
	struct symbol last;

	if (filter->has_extent && !*filter->extent.symbol) {
		range->size = filter->extent.number;
	} else if (filter->has_extent) {
		int r = locate(source, &filter->extent, &last, failure);
		if (r < 0)
			return r;
		if (last.start < range->start)
			return fail(failure, -EINVAL, "'%s' lies before the start of its range: swap the two",
				    filter->extent.symbol);
		range->size = add_saturating(last.start - range->start, last.size);
	}
	if (range->size == 0)
		return fail(failure, -EINVAL,
			    "the range at 0x%" PRIx64 " is empty: give its size after a '/'", range->start);
	return 0;
}

/*
 * An O_PATH fd of the file that the target sees at an absolute path, if that differs from sinkctl's; or -1.
 */
static int find_in_root(const char *root, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	struct stat theirs;
	struct stat ours;

	_cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	_cleanup_close_ int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	if (fd < 0 || fstat(fd, &theirs) < 0)
		return -1;
	if (stat(path, &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
		return -1;
	return take_fd(&fd);
}

static int source_open(struct source *source, const char *user, const char *path, pid_t target,
		       struct failure *failure)
{
	char root[32];
	char self[32];
	struct stat status;

	(void)snprintf(root, sizeof(root), "/proc/%d/root", target);
	_cleanup_close_ int handle = target > 0 && path[0] == '/' ? find_in_root(root, path) : -1;
	bool inside = handle >= 0;
	if (!inside)
		handle = open(path, O_PATH | O_CLOEXEC);

	/* Opening a FIFO or a device could hang or have effects, so the type is checked first. */
	if (handle < 0 || fstat(handle, &status) < 0)
		return fail(failure, negative_errno(), "cannot open the %s's file '%s': %m", user, path);
	if (!S_ISREG(status.st_mode))
		return fail(failure, -EINVAL, "the %s's file '%s' is not a regular file", user, path);

	(void)snprintf(self, sizeof(self), "/proc/self/fd/%d", handle);
	source->fd = open(self, O_RDONLY | O_CLOEXEC);
	if (source->fd < 0)
		return fail(failure, negative_errno(), "cannot open the %s's file '%s': %m", user, path);

	source->size = (uint64_t)status.st_size;
	text_append(source->path, sizeof(source->path), "%s%s", inside ? root : "", path);
	if (inside)
		text_append(source->debug_roots, sizeof(source->debug_roots), "%s" SYSTEM_DEBUG_ROOT ":",
			    root);
	text_append(source->debug_roots, sizeof(source->debug_roots), SYSTEM_DEBUG_ROOT);
	return 0;
}

int place_resolve(const struct place *place, const char *user, const char *path, pid_t target,
		  struct filter_range *ret, struct failure *failure)
{
	_cleanup_(source_done) struct source source = {.fd = -1};
	struct symbol symbol;

	int r = source_open(&source, user, path, target, failure);
	if (r >= 0)
		r = locate(&source, place, &symbol, failure);
	if (r >= 0)
		*ret = (struct filter_range){.offset = symbol.start, .fd = take_fd(&source.fd)};
	return r;
}

int filter_resolve(const struct filter *filter, pid_t target, struct filter_range *ret,
		   struct failure *failure)
{
	_cleanup_(source_done) struct source source = {.fd = -1};

	int r = *filter->path ? source_open(&source, "filter", filter->path, target, failure) : 0;
	struct symbol range = {.size = source.size};
	if (r >= 0 && !is_whole_file(filter))
		r = locate(&source, &filter->start, &range, failure);
	if (r >= 0 && filter->kind == SINKD_FILTER_RANGE)
		r = measure(filter, &source, &range, failure);
	if (r < 0)
		return r;

	*ret = (struct filter_range){range.start, filter->kind == SINKD_FILTER_RANGE ? range.size : 0,
				     take_fd(&source.fd)};
	return 0;
}
