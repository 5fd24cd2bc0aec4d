/* SPDX-License-Identifier: MIT */
#include "ring.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "progress.h"
#include "protocol.h"
#include "units.h"

/* The driver rounds the room down to the width of the sink's bus. */
#define AUX_SLACK 64
/* An MMAP2 with the longest path. */
#define RECORD_MAX (PATH_MAX + 128)
#define HARDWARE_ID_TRACE_ID 0xffU

static int explain_open(int error, const struct spec *spec, enum role role, unsigned cpu,
			struct failure *failure)
{
	if (error == -ESRCH)
		return fail(failure, error, "the target has exited");
	if (error == -EBUSY)
		return fail(failure, error,
			    "someone outside sinkd, such as a root perf, is tracing CPU %u or the target; "
			    "wait for them to finish",
			    cpu);
	if (error == -EMFILE)
		return fail(failure, -EDQUOT,
			    "the target has too many threads for sinkd's open-file limit; "
			    "trace fewer threads or CPUs, or raise LimitNOFILE in sinkd.service");
	if (error == -EACCES || error == -EPERM)
		return fail(
			failure, -EIO,
			"the kernel refuses sinkd's perf events; sinkd.service must give it CAP_SYS_ADMIN");
	if (role == ROLE_CRASH)
		return fail(failure, -EOPNOTSUPP, "the kernel refuses the crash trigger's tracepoint: %s",
			    strerror(-error));
	if (role >= ROLE_SAMPLE && role < ROLE_TRACE)
		return fail(failure, -EOPNOTSUPP, "CPU %u cannot sample %s (%s); cpu-clock needs no counter",
			    cpu, spec->samples[role - ROLE_SAMPLE].name, strerror(-error));
	return fail(failure, error, "cannot open a perf event on CPU %u: %m", cpu);
}

static int set_filters(const struct spec *spec, int fd)
{
	char text[FILTER_TEXT_MAX];

	attr_format_filters(spec, CAPTURE_FD_FILTER, text);
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, text) < 0 ? negative_errno() : 0;
}

int event_open(const struct spec *spec, enum role role, pid_t tid, unsigned cpu, struct event_style style,
	       struct event *ret, struct failure *failure)
{
	union attr attr = attr_build(spec, role, &spec->routes[cpu]);
	struct event event = {.role = role, .cpu = cpu};

	attr.perf.context_switch |= style.merged && role == ROLE_TRACKING;
	if (role == ROLE_CRASH)
		attr.perf.config = style.crash.id;
	if (style.eager)
		attr.perf.wakeup_watermark = 1;
	int r = libperf_open(&attr.perf, tid, cpu, &event.handle);
	if (r < 0)
		return explain_open(r, spec, role, cpu, failure);

	int fd = libperf_fd(event.handle);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &event.id) < 0)
		r = fail(failure, negative_errno(), "cannot read a perf event's id: %m");
	else if (role == ROLE_TRACE && spec->n_filters > 0 && (r = set_filters(spec, fd)) < 0)
		r = fail(failure, -EINVAL, "the kernel refuses the address filters: %s", strerror(-r));
	else if (role == ROLE_CRASH && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, CRASH_FILTER) < 0)
		r = explain_open(negative_errno(), spec, role, cpu, failure);
	if (r < 0) {
		event_close(&event);
		return r;
	}
	*ret = event;
	return 0;
}

void event_close(struct event *event)
{
	if (event->handle)
		libperf_close(TAKE_PTR(event->handle));
}

static int map_aux(struct ring *ring, uint64_t size, int fd)
{
	struct perf_event_mmap_page *page = libperf_control_page(ring->records);

	page->aux_offset = page->data_offset + page->data_size;
	page->aux_size = size;
	uint8_t *aux = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)page->aux_offset);
	if (aux == MAP_FAILED)
		return negative_errno();
	ring->aux = aux;
	ring->aux_size = size;
	return 0;
}

static int map_rings(struct ring *ring, const struct spec *spec, struct event event, struct failure *failure)
{
	int fd = libperf_fd(event.handle);

	int r = libperf_map(event.handle, spec->data_size, &ring->records);
	if (r >= 0 && event.role == ROLE_TRACE)
		r = map_aux(ring, spec->aux_size, fd);

	/*
	 * The driver answers every refusal with ENOMEM. If it refuses two pages too, memory is not the
	 * cause.
	 */
	if (r == -ENOMEM && ring->records && map_aux(ring, 2 * (uint64_t)getpagesize(), fd) == -ENOMEM)
		return fail(
			failure, -EBUSY,
			"the kernel refuses CPU %u the use of %s; someone outside sinkd, such as a root perf, "
			"probably has that sink or its trace IDs, so wait for them to finish",
			ring->cpu, spec->routes[ring->cpu].sink);
	if (r == -ENOMEM)
		return fail(
			failure, r,
			"the kernel has no memory for %s of trace buffer on CPU %u; ask for a smaller one (-m)",
			SIZE_TEXT(spec->aux_size), ring->cpu);
	if (r == -EPERM)
		return fail(failure, -EDQUOT,
			    "the rings exceed sinkd's locked-memory limit; "
			    "ask for a smaller AUX size, or raise LimitMEMLOCK in sinkd.service");
	if (r < 0)
		return fail(failure, r, "cannot set up %s of trace buffer from CPU %u to %s: %m",
			    SIZE_TEXT(spec->aux_size), ring->cpu, spec->routes[ring->cpu].sink);
	return 0;
}

int ring_attach(struct ring *ring, const struct spec *spec, struct event event, struct failure *failure)
{
	buffer_append(&ring->events, &event, sizeof(event));
	if (ring->events.error < 0) {
		event_close(&event);
		return fail_oom(failure);
	}
	if (ring->first_ids[event.role] == 0)
		ring->first_ids[event.role] = event.id;
	if (!ring->records)
		return map_rings(ring, spec, event, failure);

	int leader = libperf_fd(ring_events(ring)[0].handle);
	if (ioctl(libperf_fd(event.handle), PERF_EVENT_IOC_SET_OUTPUT, leader) < 0)
		return fail(failure, negative_errno(), "cannot share the ring of CPU %u: %m", ring->cpu);
	return 0;
}

int ring_open_anchor(struct ring *ring, const struct spec *spec, pid_t tid, struct failure *failure)
{
	union attr attr = attr_build_anchor(spec);

	int r = libperf_open(&attr.perf, tid, ring->cpu, &ring->anchor.handle);
	if (r < 0)
		return explain_open(r, spec, ROLE_TRACE, ring->cpu, failure);

	int fd = libperf_fd(ring->anchor.handle);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &ring->anchor.id) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_SET_FILTER, ANCHOR_FILTER) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, libperf_fd(ring_events(ring)[0].handle)) < 0)
		return fail(failure, -EOPNOTSUPP,
			    "CPU %u cannot take the anchor of an exact drain (%s); use --drain=gapless",
			    ring->cpu, strerror(errno));
	return 0;
}

int ring_enable_anchor(const struct ring *ring)
{
	return ioctl(libperf_fd(ring->anchor.handle), PERF_EVENT_IOC_ENABLE, 0) < 0 ? negative_errno() : 0;
}

void ring_close(struct ring *ring)
{
	event_close(&ring->anchor);
	if (ring->aux)
		(void)munmap(TAKE_PTR(ring->aux), ring->aux_size);
	if (ring->records)
		libperf_unmap(TAKE_PTR(ring->records));
	for (size_t i = 0; i < ring_count(ring); i++) {
		event_close(&ring_events(ring)[i]);
		report_progress(i);
	}
	buffer_done(&ring->events);

	ring->unannounced_from = 1;
	ring->aux_base += ring->aux_next;
	ring->aux_next = ring->aux_tails[0] = ring->aux_tails[1] = 0;
	ring->watched = ring->running_id = 0;
}

int ring_switch(const struct ring *ring, enum role role, bool on)
{
	unsigned long request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	for (size_t i = 0; i < ring_count(ring); i++) {
		const struct event *event = &ring_events(ring)[i];

		if (event->role == role && ioctl(libperf_fd(event->handle), request, 0) < 0)
			return negative_errno();
		report_progress(i);
	}
	return 0;
}

/*
 * Setting an event's address filters, even to none, makes the kernel stop and restart it and all its
 * inherited copies. That happens within one interrupt on the event's CPU, so no task runs in between.
 */
int ring_publish(const struct ring *ring, const struct spec *spec)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ring_count(ring); i++) {
		const struct event *event = &ring_events(ring)[i];

		if (event->role == ROLE_TRACE && (ring->running_id == 0 || event->id == ring->running_id))
			r = set_filters(spec, libperf_fd(event->handle));
	}
	return r;
}

uint64_t ring_time_running(const struct ring *ring, enum role role)
{
	uint64_t total = 0;

	for (size_t i = 0; i < ring_count(ring); i++) {
		const struct event *event = &ring_events(ring)[i];
		struct {
			uint64_t value, time_running, id;
		} counts;

		if (event->role == role &&
		    read(libperf_fd(event->handle), &counts, sizeof(counts)) == sizeof(counts))
			total += counts.time_running;
	}
	return total;
}

/* To read an event that is on, the kernel interrupts its CPU, which cannot answer in the middle of a switch.
 */
void ring_await_switch(const struct ring *ring)
{
	(void)ring_time_running(ring, ROLE_TRACE);
}

int ring_watched_fd(struct ring *ring)
{
	while (ring->watched < ring_count(ring) && ring_events(ring)[ring->watched].role != ROLE_TRACKING)
		ring->watched++;
	return ring->watched < ring_count(ring) ? libperf_fd(ring_events(ring)[ring->watched].handle) : -1;
}

void ring_watch_next(struct ring *ring)
{
	ring->watched++;
}

/* Any event may be the one to report that records were lost, so that record is nobody's. */
static void note_source(struct ring *ring, struct record *record)
{
	record->from_anchor = ring->anchor.handle && record->sample.id == ring->anchor.id &&
			      record->header.type != PERF_RECORD_LOST;
	if (record->header.type == PERF_RECORD_ITRACE_START)
		ring->running_id = record->sample.id;
}

int ring_read(struct ring *ring, struct backlog *backlog)
{
	uint64_t bytes = 0;
	int r = 0;

	if (!ring->records)
		return 0;
	libperf_read_begin(ring->records);
	for (const struct perf_event_header *header; r >= 0 && (header = libperf_read(ring->records));) {
		r = backlog_add(backlog, header, ring->cpu);
		bytes += header->size;
		if (r >= 0)
			note_source(ring, backlog_at(backlog, backlog_count(backlog) - 1));
	}
	libperf_read_end(ring->records);
	ring->record_bytes += bytes;

	bool full = bytes > 0 && bytes + RECORD_MAX > libperf_control_page(ring->records)->data_size;
	if (full)
		ring->running_id = 0;
	return r < 0 ? r : full;
}

void ring_close_announcement(struct ring *ring)
{
	uint64_t last = 0;

	/* The kernel numbers events in the order of their opening. */
	for (size_t i = 0; ring->unannounced_from == 0 && i < ring_count(ring); i++)
		last = MAX(last, ring_events(ring)[i].id);
	ring->unannounced_from = ring->unannounced_from ?: last + 1;
}

uint64_t ring_announced_id(const struct ring *ring, uint64_t id)
{
	if (ring->anchor.handle && id == ring->anchor.id)
		return ring->first_ids[ROLE_TRACE];
	if (ring->unannounced_from == 0 || id < ring->unannounced_from)
		return id;
	for (size_t i = ring_count(ring); i-- > 0;)
		if (ring_events(ring)[i].id == id)
			return ring->first_ids[ring_events(ring)[i].role];
	return id;
}

struct span ring_chunk(const struct ring *ring, const struct record_aux *aux)
{
	uint64_t start = aux->offset % ring->aux_size;
	uint64_t size = MIN(aux->size, ring->aux_size);
	uint64_t first = MIN(size, ring->aux_size - start);

	return (struct span){{ring->aux + start, ring->aux}, {first, size - first}};
}

bool ring_was_full(const struct ring *ring, const struct record_aux *aux)
{
	/* The room was fixed when the tracer started, which may have been before the last release. */
	FOREACH_ELEMENT(tail, ring->aux_tails) {
		uint64_t used = aux->offset + aux->size - *tail;

		if (aux->offset > *tail && used + AUX_SLACK >= ring->aux_size && used <= ring->aux_size)
			return true;
	}
	return false;
}

uint64_t ring_head(const struct ring *ring)
{
	return ring->aux ? __atomic_load_n(&libperf_control_page(ring->records)->aux_head, __ATOMIC_RELAXED)
			 : 0;
}

uint64_t ring_record_head(const struct ring *ring)
{
	return __atomic_load_n(&libperf_control_page(ring->records)->data_head, __ATOMIC_RELAXED);
}

uint64_t ring_unread(const struct ring *ring)
{
	if (!ring->aux)
		return 0;

	uint64_t tail = __atomic_load_n(&libperf_control_page(ring->records)->aux_tail, __ATOMIC_ACQUIRE);
	return ring_head(ring) - tail;
}

void ring_note(struct ring *ring, const struct record *record)
{
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
		ring->trace_id = record->hardware_id & HARDWARE_ID_TRACE_ID;
	} else if (type == PERF_RECORD_ITRACE_START && ring->trace_id == 0) {
		ring->trace_id = 0x10 + 2 * ring->cpu; /* Linux 6.1 uses this, and sends no HW_ID record */
	} else if (type == PERF_RECORD_AUX) {
		ring->trace_bytes += record->aux.size;
		ring->aux_next = record->aux.offset + record->aux.size;
	}
}

/*
 * A TRBE that runs into a tail one byte past the start of a page stops without a record, so tails are
 * even.
 */
void ring_release(struct ring *ring)
{
	uint64_t tail = ring->aux_next & ~UINT64_C(1);

	if (!ring->aux || ring->aux_tails[0] == tail)
		return;
	ring->aux_tails[1] = ring->aux_tails[0];
	ring->aux_tails[0] = tail;
	__atomic_store_n(&libperf_control_page(ring->records)->aux_tail, tail, __ATOMIC_RELEASE);
}
