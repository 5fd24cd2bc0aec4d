/* SPDX-License-Identifier: MIT */
/* Stands in for libperf, and for the system calls and files through which the worker reaches the kernel. */
#include <sys/mman.h>

#include "kernel.h"
#include "tracer.h"

#define ETR_BASE 0x80000000U

struct perf_evsel {
	struct perf_event_attr attr;
	pid_t tid;
	unsigned cpu;
	int fd;
};

static struct perf_evsel events[4 * CPUS_MAX];
static unsigned n_events, n_mapped;

int libperf_open(const struct perf_event_attr *attr, pid_t tid, unsigned cpu, struct perf_evsel **ret)
{
	*ret = &events[n_events];
	**ret = (struct perf_evsel){*attr, tid, cpu, FIRST_FD + (int)n_events};
	outcome->n_events = ++n_events;
	outcome->eager |= attr->wakeup_watermark == 1;
	if (tid == ANCHOR_TID) {
		cores[cpu].anchor_id = (uint64_t)(*ret)->fd;
	} else if (attr->type == PMU_TYPE) {
		cores[cpu].watermark = attr->aux_watermark;
		cores[cpu].id = cores[cpu].id ?: (uint64_t)(*ret)->fd;
	}
	return 0;
}

int libperf_fd(const struct perf_evsel *event)
{
	return event->fd;
}

int libperf_map(struct perf_evsel *event, size_t size, struct perf_mmap **ret)
{
	*ret = &cores[event->cpu].ring;
	(*ret)->page.data_size = size;
	(*ret)->watermark = event->attr.wakeup_watermark;
	return 0;
}

struct perf_event_mmap_page *libperf_control_page(const struct perf_mmap *map)
{
	return (struct perf_event_mmap_page *)&map->page;
}

const struct perf_event_header *libperf_read(struct perf_mmap *map)
{
	if (map->n_read == map->records.size)
		return NULL;

	const struct perf_event_header *header = (const void *)(map->records.data + map->n_read);
	map->n_read += header->size;
	return header;
}

void libperf_close(_unused_ struct perf_evsel *event)
{
}
void libperf_unmap(_unused_ struct perf_mmap *map)
{
}
void libperf_read_begin(_unused_ struct perf_mmap *map)
{
}
void libperf_read_end(_unused_ struct perf_mmap *map)
{
}

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	if (fd < FIRST_FD)
		return errno = ENOTTY, -1;

	const struct perf_evsel *event = &events[fd - FIRST_FD];
	struct cpu *cpu = &cores[event->cpu];
	bool switching = request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE;

	if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = (uint64_t)fd;
	} else if (event->tid == ANCHOR_TID) {
		return 0;
	} else if (request == PERF_EVENT_IOC_SET_FILTER && cpu->tracing) {
		stop_tracer(event->cpu, 0);
		start_tracer(event->cpu);
	} else if (switching && event->attr.context_switch) {
		cpu->switches_enabled = request == PERF_EVENT_IOC_ENABLE;
	} else if (switching && event->attr.type == PMU_TYPE) {
		cpu->enabled = request == PERF_EVENT_IOC_ENABLE;
		schedule_event(event->cpu);
	}
	return 0;
}

void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fd < FIRST_FD)
		return __real_mmap(address, size, protection, flags, fd, offset);
	if (machine.sink_taken || n_mapped == machine.trace_ids || size > machine.largest_ring)
		return errno = ENOMEM, MAP_FAILED;
	n_mapped++;
	return cores[events[fd - FIRST_FD].cpu].aux =
		       __real_mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* An event's clock always runs. */
ssize_t __real_read(int fd, void *bytes, size_t size);
ssize_t __wrap_read(int fd, void *bytes, size_t size)
{
	if (fd < FIRST_FD)
		return __real_read(fd, bytes, size);
	memcpy(bytes, (uint64_t[]){0, now++, 0}, 3 * sizeof(uint64_t));
	return 3 * sizeof(uint64_t);
}

int __wrap_clock_gettime(_unused_ clockid_t clock, struct timespec *ret)
{
	*ret = timespec_from_nsec(now++);
	return 0;
}

int __wrap_usleep(useconds_t usec)
{
	now += usec * NSEC_PER_USEC;
	return 0;
}

int __wrap_sched_getcpu(void)
{
	return (int)machine.n_cpus - 1;
}

int __real_read_text_at(int dir_fd, const char *path, char *buffer, size_t size);
int __wrap_read_text_at(int dir_fd, const char *path, char *buffer, size_t size)
{
	if (strstr(path, "/cpu/present"))
		return snprintf(buffer, size, "0-%u", machine.n_cpus - 1);
	if (strstr(path, "/mgmt/rsz"))
		return snprintf(buffer, size, "%#x", (unsigned)machine.sink_size / 4);
	if (strstr(path, "/mgmt/axictl"))
		return snprintf(buffer, size, "%#x",
				machine.write_pointer == POINTER_SCATTERED ? 0xfbd : 0xf3d);
	if (strstr(path, "/mgmt/dba"))
		return snprintf(buffer, size, "%#x", ETR_BASE);
	if (strstr(path, "/mgmt/rwp"))
		return snprintf(buffer, size, "%#x",
				ETR_BASE + (machine.write_pointer == POINTER_STANDS_STILL
						    ? 0
						    : (unsigned)(sinks[0].fill % machine.sink_size)));
	return __real_read_text_at(dir_fd, path, buffer, size);
}

int __wrap_idle_times_read(_unused_ const char *stat_path, uint64_t *ret)
{
	for (unsigned n = 0; n < machine.n_cpus; n++)
		ret[n] = cores[n].idle / (10 * MSEC) * (10 * MSEC);
	return 0;
}

int __wrap_tracer_read(_unused_ const char *sysfs_root, unsigned cpu, struct sinkd_wire_tracer *ret)
{
	*ret = (struct sinkd_wire_tracer){.size = sizeof(*ret), .cpu = cpu};
	return 0;
}
