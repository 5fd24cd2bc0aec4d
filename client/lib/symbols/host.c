/* SPDX-License-Identifier: MIT */
#include "host.h"

#include <fcntl.h>

#include "build-id.h"
#include "vdso.h"

bool segment_sees_kernel(const struct sinkd_segment *segment)
{
	for (size_t i = 2; i < segment->n_events; i++) /* the sampling events */
		if (!segment->events[i]->attr->exclude_kernel)
			return true;
	return segment->flags & SINKD_SEGMENT_KERNEL;
}

static uint64_t find_kernel_text(void)
{
	_cleanup_fclose_ FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024];

	while (symbols && fgets(line, sizeof(line), symbols)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (streq(rest, " T _stext\n"))
			return address;
	}
	return 0;
}

static void gather_kernel(struct host *host)
{
	_cleanup_close_ int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4096];

	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));
	struct build_id id = build_id_of_notes((struct frame_cursor){notes, (size_t)MAX(size, 0)});

	host->kernel.kernel_build_id_size = id.size;
	memcpy(host->kernel.kernel_build_id, id.bytes, sizeof(id.bytes));
	host->kernel.kernel_text = find_kernel_text();
}

void host_gather(struct host *host, const struct sinkd_segment *segment)
{
	buffer_done(&host->vdso);
	host->kernel = (struct sinkd_wire_host){.size = sizeof(host->kernel)};
	buffer_append(&host->vdso, own_vdso().data, own_vdso().size);
	if (segment_sees_kernel(segment))
		gather_kernel(host);
}

void host_put_frame(const struct host *host, struct buffer *buffer)
{
	size_t start = frame_begin(buffer, SINKD_FRAME_HOST);

	buffer_append(buffer, &host->kernel, sizeof(host->kernel));
	buffer_append(buffer, host->vdso.data, host->vdso.size);
	frame_end(buffer, start);
}
