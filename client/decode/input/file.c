/* SPDX-License-Identifier: MIT */
/*
 * Items from a perf.data. perf writes each CPU's records in turn, and the trace apart from the AUX records
 * that divide it into chunks. So a first pass lists both, and the records are then read in time order.
 */
#include "code/catalog.h"
#include "fileio.h"
#include "names.h"
#include "perf-tracers.h"

#define CHUNK_SIZE_MAX (GIB + MIB)
#define RECORD_TIME_CONVERSION 79U
#define RECORD_COMPRESSED 81U
#define RECORD_COMPRESSED_ALIGNED 83U

struct listed_record {
	uint64_t time;
	uint64_t place;
};

/* The bytes after an AUXTRACE record: a stretch of one ring. */
struct ring_part {
	uint64_t ring;
	uint64_t offset; /* within all that went through the ring */
	uint64_t size;
	uint64_t place;
};

struct aux_body {
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
};

struct file_input {
	struct input input;
	struct catalog *catalog;
	struct perf_file file;
	struct perf_tracers tracers;
	struct time_conversion conversion;
	bool rings_are_threads;
	bool has_times;

	struct buffer parts;   /* by ring and offset */
	struct buffer records; /* in the order in which they are to be read */
	size_t n_read;
};

static int compare_records(const void *left, const void *right)
{
	const struct listed_record *a = left, *b = right;

	return order_of(a->time, b->time) ?: order_of(a->place, b->place);
}

static int compare_parts(const void *left, const void *right)
{
	const struct ring_part *a = left, *b = right;

	return order_of(a->ring, b->ring) ?: order_of(a->offset, b->offset);
}

/* Gives the size of the trace that follows the record. */
static uint64_t list_part(struct file_input *input, const struct perf_record *record, uint64_t place)
{
	struct record_auxtrace header = {0};

	memcpy((uint8_t *)&header + sizeof(header.header), record->body.data,
	       MIN(record->body.size, sizeof(header) - sizeof(header.header)));
	input->rings_are_threads = header.cpu == CPU_UNKNOWN;

	struct ring_part part = {input->rings_are_threads ? header.tid : header.cpu, header.offset,
				 header.size, place};
	if (part.size <= input->file.data_end - place) {
		buffer_append(&input->parts, &part, sizeof(part));
		input->input.total_bytes += part.size;
	}
	return part.size;
}

static void take_trigger(struct file_input *input, struct frame_cursor body)
{
	struct record_trigger record;
	const struct sinkd_wire_trigger *wire = &record.trigger;
	size_t size = sizeof(record) - sizeof(record.header);

	if (body.size < size || memcmp(body.data, TRIGGER_MAGIC, sizeof(record.magic)) != 0)
		return;
	memcpy((uint8_t *)&record + sizeof(record.header), body.data, size);
	record.name[sizeof(record.name) - 1] = '\0';

	struct sinkd_trigger trigger = {
		.kind = trigger_kind_from_name(trigger_kind_name((enum sinkd_trigger_kind)wire->kind)),
		.name = record.name,
		.number = wire->number,
		.pid = wire->pid,
		.tid = wire->tid,
		.signal = wire->signal,
		.address = wire->address,
		.time = wire->time,
		.realtime_nsec = wire->realtime_nsec,
		.duration_nsec = wire->duration_nsec,
	};
	input_set_trigger(&input->input, &trigger);
}

static int list_record(struct file_input *input, const struct perf_record *record, uint64_t place,
		       struct sinkd_error *error)
{
	switch (record->header.type) {
	case RECORD_AUXTRACE_INFO:
		return perf_tracers_load(&input->tracers, record->body, error);
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		perf_tracers_announce(&input->tracers, record);
		return 0;
	case RECORD_TIME_CONVERSION:
		input->conversion = kernel_record_parse_time_conversion(record->body);
		return 0;
	case RECORD_EVENT_TYPE:
		take_trigger(input, record->body);
		return 0;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED_ALIGNED:
		return report_bad_stream(error, "the perf.data is compressed; record it without -z");
	case PERF_RECORD_AUX:
		input->has_times |= record->origin.time > 0;
		/* fall through */
	default:
		if (record->header.type != PERF_RECORD_SAMPLE &&
		    record->header.type < PERF_RECORD_AUX_OUTPUT_HW_ID)
			buffer_append(&input->records, &(struct listed_record){record->origin.time, place},
				      sizeof(struct listed_record));
		return 0;
	}
}

static int list_records(struct file_input *input, struct sinkd_error *error)
{
	struct perf_file *file = &input->file;
	uint64_t place = file->data_start;
	struct perf_record record;
	int r;

	while ((r = perf_file_read(file, place, &record, error)) > 0) {
		r = list_record(input, &record, place, error);
		if (r < 0)
			return r;
		place += record.header.size;
		if (record.header.type == RECORD_AUXTRACE)
			place = add_saturating(place, list_part(input, &record, place));
	}
	if (r < 0)
		return r;
	if (input->parts.error < 0 || input->records.error < 0)
		return report_oom(error);
	if (input->tracers.count == 0 && !file->from_sinkd)
		return report_bad_stream(
			error, "the perf.data holds no CoreSight trace; 'perf report' shows its samples");

	input->input.completeness =
		file->unfinished || place != file->data_end ? SINKD_GAPS : file->stated_completeness;
	array_sort(&input->parts, sizeof(struct ring_part), compare_parts);
	if (input->has_times && !file->from_sinkd) /* libsinkd writes them in order */
		array_sort(&input->records, sizeof(struct listed_record), compare_records);
	return 0;
}

/* The last part of the ring that begins before this offset. */
static const struct ring_part *find_part(const struct file_input *input, uint64_t ring, uint64_t offset)
{
	const struct ring_part *parts = ARRAY_ITEMS(const struct ring_part, &input->parts),
			       key = {ring, offset, 0, 0};
	size_t low = 0, high = ARRAY_COUNT(struct ring_part, &input->parts);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_parts(&parts[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && parts[low - 1].ring == ring ? &parts[low - 1] : NULL;
}

/* libsinkd writes a loss for a possible gap too, and says in its header whether any gap is certain. */
static int take_loss(struct file_input *input, struct item *ret)
{
	if (input->file.from_sinkd && input->input.completeness != SINKD_GAPS)
		return 0;
	input->input.completeness = SINKD_GAPS;
	*ret = (struct item){.kind = ITEM_LOSS};
	return 1;
}

static int take_chunk(struct file_input *input, const struct perf_record *record, struct item *ret,
		      struct sinkd_error *error)
{
	struct origin origin = record->origin;
	struct aux_body aux;

	if (record->body.size < sizeof(aux))
		return report_damaged_file(error, "a bad AUX record");
	memcpy(&aux, record->body.data, sizeof(aux));
	aux.size -= MIN(record->padding, aux.size); /* it would complete a packet that the chunk cuts off */
	if (aux.size == 0)
		return aux.flags & PERF_AUX_FLAG_TRUNCATED ? take_loss(input, ret) : 0;

	if (input->file.from_sinkd && origin.tid == UINT32_MAX && origin.time == 0)
		return 0; /* an epilogue, which libsinkd adds for perf's sake */

	/* In a snapshot the offset is the chunk's end, and its beginning may have been overwritten. */
	uint64_t end = aux.flags & PERF_AUX_FLAG_OVERWRITE ? aux.offset : aux.offset + aux.size;
	const struct ring_part *part =
		find_part(input, input->rings_are_threads ? origin.tid : origin.cpu, end);
	if (!part || end - part->offset > part->size)
		return take_loss(input, ret);

	uint64_t size = MIN(aux.size, end - part->offset);
	if (size > CHUNK_SIZE_MAX)
		return report_bad_stream(error,
					 "the perf.data has a chunk of trace that is larger than 1 GiB");

	_cleanup_(chunk_freep) struct chunk *chunk = chunk_new(size, input->tracers.count);
	if (!chunk)
		return report_oom(error);

	int r = pread_full(input->file.fd, chunk->trace, size, part->place + (end - part->offset) - size);
	if (r < 0)
		return report(error, SINKD_ERROR_IO, r, "cannot read the perf.data: %m");

	chunk->raw = aux.flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
	chunk->truncated = aux.flags & PERF_AUX_FLAG_TRUNCATED;
	chunk->pid = origin.pid;
	chunk->tid = origin.tid;
	chunk->end_nsec = origin.time;
	chunk->conversion = input->conversion;
	chunk->timing = input->has_times ? SINKD_TIMING_EXACT : SINKD_TIMING_NONE;
	perf_tracers_add_sources(&input->tracers, origin.cpu, chunk);
	chunk->overtakes_nothing = !chunk->raw && perf_tracers_share_one_sink(&input->tracers);
	if (!input->file.from_sinkd && (chunk->truncated || size < aux.size))
		input->input.completeness = SINKD_GAPS;

	*ret = (struct item){
		.kind = ITEM_CHUNK, .cpu = origin.cpu, .time = origin.time, .chunk = TAKE_PTR(chunk)};
	return 1;
}

static int take_record(struct file_input *input, const struct perf_record *record, struct item *ret,
		       struct sinkd_error *error)
{
	struct kernel_record parsed;

	if (record->header.type == PERF_RECORD_AUX)
		return take_chunk(input, record, ret, error);
	if (record->header.type == PERF_RECORD_LOST)
		return take_loss(input, ret);

	int r = kernel_record_parse(&record->header, record->body, record->origin, &parsed);
	if (r < 0)
		return report_damaged_file(error, "a bad record of a task or a mapping");
	if (parsed.path) {
		parsed.item.mapping.binary = catalog_get_binary(
			input->catalog, parsed.path,
			parsed.id.size > 0 ? parsed.id : perf_file_find_build_id(&input->file, parsed.path));
		if (!parsed.item.mapping.binary)
			return report_oom(error);
	}
	*ret = parsed.item;
	return r;
}

static int file_next(struct input *base, bool may_wait _unused_, struct item *ret, struct sinkd_error *error)
{
	struct file_input *input = container_of(base, struct file_input, input);
	struct perf_record record;
	int r = 0;

	while (r == 0 && input->n_read < ARRAY_COUNT(struct listed_record, &input->records)) {
		r = perf_file_read(&input->file,
				   ARRAY_ITEMS(struct listed_record, &input->records)[input->n_read++].place,
				   &record, error);
		if (r > 0 && !input->has_times)
			record.origin.time = input->n_read;
		if (r > 0)
			r = take_record(input, &record, ret, error);
	}
	return r;
}

static void file_free(struct input *base)
{
	struct file_input *input = container_of(base, struct file_input, input);

	perf_file_done(&input->file);
	buffer_done(&input->parts);
	buffer_done(&input->records);
	free(input);
}

int file_input_new(int fd, struct catalog *catalog, struct input **ret, struct sinkd_error *error)
{
	_cleanup_close_ int copy = duplicate_fd(fd);
	if (copy < 0)
		return report(error, SINKD_ERROR_IO, copy, "cannot read the perf.data: %m");

	struct file_input *input = calloc(1, sizeof(*input));
	if (!input)
		return report_oom(error);
	input->input = (struct input){.next = file_next, .free = file_free};
	input->catalog = catalog;

	int r = perf_file_open(&input->file, take_fd(&copy), error);
	if (r >= 0)
		r = list_records(input, error);
	if (r < 0)
		file_free(&input->input);
	else
		*ret = &input->input;
	return r;
}
