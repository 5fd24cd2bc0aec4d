/* SPDX-License-Identifier: MIT */
/* Address filters. */
#include "steps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define KERNEL_ADDRESS_BIT (UINT64_C(1) << 63)

static const char *const kinds[] = {
	[FILTER_RANGE] = "filter", [FILTER_START] = "start", [FILTER_STOP] = "stop"};

const char *filter_kind_name(enum filter_kind kind)
{
	return kinds[kind];
}

static int identify_file(int fd, struct spec_filter *filter, struct failure *failure)
{
	struct statx st;

	/*
	 * The file may be on the client's own FUSE server, so take what is cached instead of waiting for it.
	 */
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st) < 0)
		return fail(failure, -EINVAL, "cannot examine a filter's file: %s", strerror(errno));
	if (!S_ISREG(st.stx_mode))
		return fail(failure, -EINVAL,
			    "a filter's file must be a regular file: a program or a library");

	filter->has_file = true;
	filter->device = makedev(st.stx_dev_major, st.stx_dev_minor);
	filter->inode = st.stx_ino;
	return 0;
}

static int resolve_filter(const struct request_filter *wanted, const struct spec *spec,
			  struct spec_filter *filter, struct failure *failure)
{
	int kind = resolve_name("filter kind", wanted->kind ?: kinds[FILTER_RANGE], kinds, ELEMENTSOF(kinds),
				failure);
	if (kind < 0)
		return kind;
	filter->kind = (enum filter_kind)kind;
	filter->offset = wanted->offset;
	filter->size = wanted->size;

	if (kind == FILTER_RANGE && filter->size == 0)
		return fail(failure, -EINVAL, "an address range needs a size above 0");
	if (kind != FILTER_RANGE && filter->size != 0)
		return fail(failure, -EINVAL, "a '%s' filter is one address, and takes no size", kinds[kind]);
	if (filter->size > UINT64_MAX - filter->offset)
		return fail(failure, -EINVAL, "the range at %#" PRIx64 " passes the end of the address space",
			    filter->offset);

	if (wanted->fd >= 0 && spec->scope == SCOPE_CPUS)
		return fail(
			failure, -EOPNOTSUPP,
			"the kernel filters by file only for a process or thread; name one, or give an address");
	if (wanted->fd >= 0)
		return identify_file(wanted->fd, filter, failure);
	if (filter->offset & KERNEL_ADDRESS_BIT && !spec->kernel)
		return fail(failure, -EINVAL,
			    "%#" PRIx64 " is a kernel address, but the kernel is not traced", filter->offset);
	return 0;
}

static int check_comparators(const struct topology *topology, const struct spec *spec, unsigned each,
			     struct failure *failure)
{
	CPUSET_FOREACH(cpu, &spec->cpus) {
		unsigned room = topology_tracer(topology, cpu)->address_comparators / each;

		if (spec->n_filters > room)
			return fail(
				failure, -EOPNOTSUPP,
				"too many filters: the tracer of CPU %u has comparators for %u %s, not %zu",
				cpu, room, each == 1 ? "start and stop addresses" : "address ranges",
				spec->n_filters);
	}
	return 0;
}

int resolve_filters(const struct request *request, const struct topology *topology, struct spec *spec,
		    struct failure *failure)
{
	size_t count[ELEMENTSOF(kinds)] = {0};

	for (; spec->n_filters < request->n_filters; spec->n_filters++) {
		struct spec_filter *filter = &spec->filters[spec->n_filters];

		int r = resolve_filter(&request->filters[spec->n_filters], spec, filter, failure);
		if (r < 0)
			return r;
		count[filter->kind]++;
	}

	if (count[FILTER_RANGE] > 0 && count[FILTER_RANGE] < spec->n_filters)
		return fail(failure, -EOPNOTSUPP,
			    "address ranges cannot be mixed with start and stop filters; use one kind");
	if (count[FILTER_STOP] > 0 && count[FILTER_START] == 0)
		return fail(failure, -EINVAL, "a stop filter alone traces nothing; add a start filter");
	return check_comparators(topology, spec, count[FILTER_RANGE] > 0 ? 2 : 1, failure);
}
