/* SPDX-License-Identifier: MIT */
#include "host.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "build-id.h"
#include "vdso.h"

#define COMMAND_LINE_MAX (256 * KIB)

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

/* As perf does, this takes the recording program's own command line. A longer one is cut at the limit. */
static void gather_origin(struct host *host)
{
	_cleanup_fclose_ FILE *file = fopen("/proc/self/cmdline", "re");
	struct buffer *words = &host->command_line;
	struct utsname system;

	host->origin = (struct sinkd_wire_origin){.size = sizeof(host->origin)};
	if (uname(&system) == 0)
		memcpy(host->origin.host_name, system.nodename,
		       strnlen(system.nodename, sizeof(host->origin.host_name)));

	buffer_done(words);
	if (file && buffer_extend(words, COMMAND_LINE_MAX))
		words->size = fread(words->data, 1, COMMAND_LINE_MAX, file);
	if (words->size > 0 && words->data[words->size - 1] != '\0')
		buffer_append(words, "...", sizeof("..."));
}

void host_gather(struct host *host, const struct sinkd_segment *segment)
{
	buffer_done(&host->vdso);
	host->kernel = (struct sinkd_wire_host){.size = sizeof(host->kernel)};
	buffer_append(&host->vdso, own_vdso().data, own_vdso().size);
	gather_origin(host);
	if (segment_sees_kernel(segment))
		gather_kernel(host);
}

void host_put_frames(const struct host *host, struct buffer *buffer)
{
	size_t start = frame_begin(buffer, SINKD_FRAME_HOST);

	buffer_append(buffer, &host->kernel, sizeof(host->kernel));
	buffer_append(buffer, host->vdso.data, host->vdso.size);
	frame_end(buffer, start);

	start = frame_begin(buffer, SINKD_FRAME_ORIGIN);
	buffer_append(buffer, &host->origin, sizeof(host->origin));
	buffer_append(buffer, host->command_line.data, host->command_line.size);
	frame_end(buffer, start);
}
