/* SPDX-License-Identifier: MIT */
#include "perfdata.h"

#include <sys/stat.h>

#include "epilogue.h"
#include "events.h"
#include "fileio.h"
#include "finalise.h"
#include "host.h"
#include "sideband.h"
#include "tracers.h"

/*
 * perf searches the index from its start for each chunk, which takes minutes for the many small chunks of a
 * long run. So past this many chunks, the index lists one "cover" for each CPU instead: an AUXTRACE header
 * whose size spans all the records after it. The cover is the payload of a real AUXTRACE record, its carrier,
 * so that perf skips it when it reads the records in order. AUX offsets are offsets in the file, which puts a
 * chunk at the same place whether perf finds it by its own header or by the cover.
 */
#define CHUNKS_INDEXED 256U

struct perfdata {
	struct sinkd_reader *reader;
	struct destination *destination;
	struct file_head head;
	struct events events;
	struct tracers tracers;
	struct binaries binaries;
	uint32_t pmu_type;
	struct buffer time_conv;
	struct buffer origin; /* struct file_origin, and the command line */

	struct sideband sideband;
	struct buffer pending; /* records on their way out */
	uint64_t offset;       /* where they will go; 0 until the head is written */
	uint64_t written;      /* where the last whole frame ends */
	uint64_t chunks;
	bool tail_due; /* the open chunk is on its way through the output */
	struct cpuset covered;
	uint64_t early_gaps;         /* those before the first segment */
	struct buffer early_trigger; /* likewise, as a record */
	struct finalised finalised;
	char warning[WARNING_SIZE];
};

int perfdata_check_output(int fd, struct sinkd_error *error)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) != O_RDWR)
		return report_invalid(
			error,
			"perf.data must go to a regular file, open for reading and writing; a stream can go anywhere");
	return 0;
}

int perfdata_new(struct sinkd_reader *reader, struct destination *destination, unsigned flags,
		 struct perfdata **ret, struct sinkd_error *error)
{
	int r = perfdata_check_output(destination->fd, error);
	if (r < 0)
		return r;

	/* ext4 flushes at close a file that has been truncated, so leave an empty one alone. */
	if (lseek(destination->fd, 0, SEEK_END) > 0 && ftruncate(destination->fd, 0) < 0)
		return destination_fail(destination, negative_errno(), error);

	struct perfdata *file = calloc(1, sizeof(*file));
	if (!file)
		return report_oom(error);

	file->reader = reader;
	file->destination = destination;
	file->binaries = binaries_make(flags);
	file->binaries.local = reader->local;
	file->binaries.host = &reader->parser.host;
	file->sideband = (struct sideband){
		.out = &file->pending, .events = &file->events, .binaries = &file->binaries};
	*ret = file;
	return 0;
}

void perfdata_free(struct perfdata *file)
{
	if (!file)
		return;
	events_done(&file->events);
	binaries_done(&file->binaries);
	buffer_done(&file->time_conv);
	buffer_done(&file->origin);
	buffer_done(&file->early_trigger);
	buffer_done(&file->pending);
	free(file);
}

/* Writes everything before the records. */
static int write_head(struct perfdata *file, struct sinkd_error *error)
{
	_cleanup_buffer_ struct buffer preamble = {0};
	_cleanup_buffer_ struct buffer bytes = {0};
	struct file_head *head = &file->head;

	buffer_append(&preamble, file->time_conv.data, file->time_conv.size);
	tracers_put_info(&file->tracers, file->pmu_type, file->time_conv.size > 0, &preamble);
	head->header.data.offset = head->notes.records_offset - preamble.size;

	buffer_append(&bytes, head, sizeof(*head));
	events_put(&file->events, &bytes);
	buffer_append(&bytes, file->origin.data, file->origin.size);
	buffer_align(&bytes, head->header.data.offset);
	buffer_append(&bytes, preamble.data, preamble.size);
	if (preamble.error < 0 || file->origin.error < 0 || bytes.error < 0)
		return report_oom(error);

	int r = pwrite_full(file->destination->fd, bytes.data, bytes.size, 0);
	return r < 0 ? destination_fail(file->destination, r, error) : 0;
}

static void put_loss(struct perfdata *file, uint32_t cpu)
{
	struct record_aux loss = loss_record(cpu < CPUS_MAX ? cpu : 0, file->sideband.latest_time);

	buffer_append(&file->pending, &loss, sizeof(loss));
}

/*
 * Writes the pending records, then some trace. "rest" counts the bytes that the caller will move after them.
 */
static int flush(struct perfdata *file, struct frame_cursor trace, uint64_t rest, struct sinkd_error *error)
{
	struct frame_cursor records = {file->pending.data, file->pending.size};

	if (file->pending.error < 0)
		return report_oom(error);

	file->pending.size = 0;
	file->offset += records.size + trace.size + rest;
	return destination_write(file->destination, records, trace, error);
}

/* Fixes the layout, once the events are known. */
static int start_file(struct perfdata *file, struct sinkd_error *error)
{
	struct file_head *head = &file->head;
	size_t attrs_size = file->events.count * sizeof(struct file_attr);

	head->header = (struct file_header){
		.size = sizeof(head->header),
		.attr_size = sizeof(struct file_attr),
		.attrs = {sizeof(*head), attrs_size},
	};
	memcpy(head->header.magic, PERF_MAGIC, sizeof(head->header.magic));
	memcpy(head->notes.magic, NOTES_MAGIC, sizeof(head->notes.magic));
	head->notes.records_offset = file_origin_offset(head) +
				     align_up(file->origin.size, sizeof(uint64_t)) + TIME_CONV_SIZE +
				     tracers_info_room(&file->tracers);

	int r = write_head(file, error);
	if (r < 0)
		return r;

	file->offset = head->notes.records_offset;
	if (lseek(file->destination->fd, (off_t)file->offset, SEEK_SET) < 0)
		return destination_fail(file->destination, negative_errno(), error);
	for (; file->early_gaps > 0; file->early_gaps--)
		put_loss(file, 0);
	buffer_append(&file->pending, file->early_trigger.data, file->early_trigger.size);
	return 0;
}

static int write_records(struct perfdata *file, const struct sinkd_frame *frame, struct sinkd_error *error)
{
	if (sideband_put(&file->sideband, frame) < 0)
		return report_oom(error);
	return flush(file, (struct frame_cursor){0}, 0, error);
}

static int start_with_segment(struct perfdata *file, const struct sinkd_segment *segment,
			      struct sinkd_error *error)
{
	const struct host *host = &file->reader->parser.host;
	struct recovery_notes *notes = &file->head.notes;

	file->pmu_type = segment->pmu_type;
	buffer_append(&file->time_conv, segment->time_conv, segment->time_conv_size);

	notes->cpus_possible = MIN(segment->cpus_possible, CPUS_MAX);
	notes->cpus_online = MIN(segment->cpus_online, CPUS_MAX);
	memcpy(notes->release, segment->release, strlen(segment->release));
	for (size_t i = 0; i < segment->n_events; i++)
		memcpy(notes->event_names[i], segment->events[i]->name, strlen(segment->events[i]->name));

	struct file_origin origin = {.realtime_nsec = segment->realtime_nsec,
				     .monotonic_nsec = segment->monotonic_nsec};
	memcpy(origin.host_name, host->origin.host_name, sizeof(origin.host_name));
	buffer_append(&file->origin, &origin, sizeof(origin));
	buffer_append(&file->origin, host->command_line.data, host->command_line.size);
	notes->origin_size = (uint32_t)file->origin.size;

	/* Copying binaries would itself be traced, and so make more work for this writer. */
	if (segment->flags & SINKD_SEGMENT_CPU_WIDE)
		file->binaries.copy_budget = 0;
	if (segment_sees_kernel(segment))
		sideband_put_kernel(&file->sideband, &host->kernel);
	return start_file(file, error);
}

static int write_segment(struct perfdata *file, const struct sinkd_frame *frame, struct sinkd_error *error)
{
	int r = tracers_learn(&file->tracers, frame->segment, error);
	if (r >= 0)
		r = events_learn(&file->events, frame->segment, error);
	if (r >= 0 && file->offset == 0)
		r = start_with_segment(file, frame->segment, error);
	return r < 0 ? r : write_records(file, frame, error);
}

static struct record_auxtrace trace_header(const struct sinkd_frame *frame, uint64_t place, uint64_t size)
{
	uint32_t tid = frame->segment->flags & SINKD_SEGMENT_CPU_WIDE ? UINT32_MAX : frame->chunk->tid;

	return auxtrace_record(frame->chunk->cpu, tid, place, size);
}

static void put_cover(struct perfdata *file, const struct sinkd_frame *frame)
{
	uint64_t place = file->offset + file->pending.size + sizeof(struct record_auxtrace);
	struct record_auxtrace carrier = trace_header(frame, place, sizeof(carrier));
	struct record_auxtrace cover = trace_header(frame, place + sizeof(cover), 0);

	cover.reference = carrier.reference; /* where `perf report -D` shows it */
	buffer_append(&file->pending, &carrier, sizeof(carrier));
	buffer_append(&file->pending, &cover, sizeof(cover));
	cpuset_add(&file->covered, frame->chunk->cpu);
}

static void put_chunk_records(struct perfdata *file, const struct sinkd_frame *frame)
{
	const struct sinkd_chunk *chunk = frame->chunk;

	sideband_end_round_if_due(&file->sideband);
	if (++file->chunks > CHUNKS_INDEXED && !cpuset_has(&file->covered, chunk->cpu))
		put_cover(file, frame);

	uint64_t place = file->offset + file->pending.size + sizeof(struct record_aux) +
			 sizeof(struct record_auxtrace);
	struct record_auxtrace trace = trace_header(frame, place, chunk->size + tail_size(chunk));
	struct record_aux aux = {
		.header = RECORD_HEADER(PERF_RECORD_AUX, aux),
		.offset = place,
		.size = trace.size,
		.flags = chunk->aux_flags & ~(uint64_t)PERF_AUX_FLAG_OVERWRITE,
		.sample = {chunk->pid, chunk->tid, MAX(chunk->time, file->sideband.round_time), chunk->cpu,
			   (uint32_t)tail_size(chunk), EVENT_ID(0)},
	};

	buffer_append(&file->pending, &aux, sizeof(aux));
	buffer_append(&file->pending, &trace, sizeof(trace));
	file->sideband.round_size += sizeof(aux);
}

static int write_chunk(struct perfdata *file, const struct sinkd_frame *frame, struct sinkd_error *error)
{
	struct sinkd_reader *reader = file->reader;
	size_t n_used = file->tracers.n_used;
	struct id_map map;

	if (frame->chunk->size == 0)
		return 0;

	int r = tracers_admit(&file->tracers, frame->chunk, &file->pending, &map, error);
	if (r >= 0 && file->tracers.n_used > n_used)
		r = write_head(file, error);
	if (r >= 0 && map.needed)
		r = reader_load_rest(reader, error);
	if (r < 0)
		return r;

	const uint8_t *start = (const uint8_t *)(frame->chunk->sources + frame->chunk->n_sources);
	size_t size = frame->chunk->size;

	put_chunk_records(file, frame);
	if (reader->unread > 0) {
		file->tail_due = true;
		size = (size_t)(reader->raw.data + reader->raw.size - start);
		return flush(file, (struct frame_cursor){start, size}, reader->unread, error);
	}

	buffer_append(&file->pending, start, size);
	if (map.needed && file->pending.error == 0)
		id_map_apply(&map, file->pending.data + file->pending.size - size, size);
	tail_put(frame->chunk, &file->pending);
	return flush(file, (struct frame_cursor){0}, 0, error);
}

/* The tail overwrites the stream's padding, which was moved into the file with the trace. */
static int write_tail(struct perfdata *file, const struct sinkd_chunk *chunk, struct sinkd_error *error)
{
	uint64_t padding = align_up(chunk->size, SINKD_FRAME_ALIGN) - chunk->size;

	file->tail_due = false;
	file->offset -= padding;
	if (padding > 0 && lseek(file->destination->fd, (off_t)file->offset, SEEK_SET) < 0)
		return destination_fail(file->destination, negative_errno(), error);

	tail_put(chunk, &file->pending);
	return flush(file, (struct frame_cursor){0}, 0, error);
}

static int write_gap(struct perfdata *file, const struct sinkd_gap *gap, struct sinkd_error *error)
{
	if (file->offset == 0) {
		file->early_gaps++;
		return 0;
	}
	put_loss(file, gap->cpu);
	return flush(file, (struct frame_cursor){0}, 0, error);
}

static int write_trigger(struct perfdata *file, const struct sinkd_trigger *trigger,
			 struct sinkd_error *error)
{
	struct record_trigger record = {
		.header = RECORD_HEADER(RECORD_EVENT_TYPE, record),
		.trigger = {.size = sizeof(record.trigger),
			    .kind = trigger->kind,
			    .number = trigger->number,
			    .pid = trigger->pid,
			    .tid = trigger->tid,
			    .signal = trigger->signal,
			    .address = trigger->address,
			    .time = trigger->time,
			    .realtime_nsec = trigger->realtime_nsec,
			    .duration_nsec = trigger->duration_nsec},
	};

	memcpy(record.magic, TRIGGER_MAGIC, sizeof(record.magic));
	text_escape(record.name, sizeof(record.name), trigger->name);
	if (file->offset > 0) {
		buffer_append(&file->pending, &record, sizeof(record));
		return flush(file, (struct frame_cursor){0}, 0, error);
	}
	if (file->early_trigger.size == 0)
		buffer_append(&file->early_trigger, &record, sizeof(record));
	return file->early_trigger.error < 0 ? report_oom(error) : 0;
}

int perfdata_begin_frame(struct perfdata *file, struct sinkd_error *error)
{
	const struct sinkd_frame *frame = &file->reader->parser.frame;

	switch (frame->type) {
	case SINKD_FRAME_SEGMENT:
		return write_segment(file, frame, error);
	case SINKD_FRAME_RECORDS:
		return write_records(file, frame, error);
	case SINKD_FRAME_CHUNK:
		return write_chunk(file, frame, error);
	case SINKD_FRAME_GAP:
		return write_gap(file, frame->gap, error);
	case SINKD_FRAME_TRIGGER:
		return write_trigger(file, frame->trigger, error);
	case SINKD_FRAME_WINDOW:
	case SINKD_FRAME_END:
		return 0;
	default:
		return reader_skip_rest(file->reader, error);
	}
}

int perfdata_end_frame(struct perfdata *file, struct sinkd_error *error)
{
	int r = file->tail_due ? write_tail(file, &file->reader->parser.chunk, error) : 0;
	if (r >= 0 && file->reader->inferred.state == INFERRED_GAP_DUE)
		r = write_gap(file, &file->reader->inferred.gap, error);
	if (r < 0)
		return r;
	file->written = file->offset;

	struct recovery_notes before = file->head.notes;
	notes_set_totals(&file->head.notes, &file->reader->totals);
	if (file->offset == 0 || memcmp(&before, &file->head.notes, sizeof(before)) == 0)
		return 0;

	r = pwrite_full(file->destination->fd, &file->head, sizeof(file->head), 0);
	return r < 0 ? destination_fail(file->destination, r, error) : 0;
}

/* For a stream without a SEGMENT, such as that of a lease which ended in the queue. */
static int write_empty_file(struct perfdata *file, struct sinkd_error *error)
{
	events_set_placeholder(&file->events);
	file->head.notes.cpus_possible = 1;
	file->head.notes.cpus_online = 1;
	strcpy(file->head.notes.event_names[0], "dummy");
	sideband_end_round(&file->sideband);

	int r = start_file(file, error);
	return r < 0 ? r : flush(file, (struct frame_cursor){0}, 0, error);
}

int perfdata_finish(struct perfdata *file, struct sinkd_error *error)
{
	int r = file->offset == 0 ? write_empty_file(file, error) : 0;
	if (r < 0)
		return r;

	r = file_finalise(file->destination->fd, file->written, &file->binaries, &file->finalised);
	binaries_finish(&file->binaries);
	if (r < 0)
		return report(
			error, SINKD_ERROR_IO, r,
			"cannot finish the recording: %m; 'sinkctl convert' can make a whole file from it");
	if (!file->finalised.lost_records)
		return 0;

	file->reader->totals.bytes = file->finalised.totals.bytes;
	file->reader->totals.chunks = file->finalised.totals.chunks;
	return report(error, SINKD_ERROR_IO, -ENODATA,
		      "something else truncated or overwrote the recording; only its beginning is left");
}

const char *perfdata_get_warning(struct perfdata *file)
{
	char *text = file->warning;
	size_t size = sizeof(file->warning);

	memcpy(text, file->finalised.warning, size);
	if (file->sideband.dropped > 0)
		warning_begin(text, size, "%zu records of unknown events or types were left out",
			      file->sideband.dropped);
	binaries_warn(&file->binaries, text, size);
	return text;
}
