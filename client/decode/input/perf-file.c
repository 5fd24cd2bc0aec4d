/* SPDX-License-Identifier: MIT */
#include "perf-file.h"

#include <sys/stat.h>

#include "fileio.h"

#define PIPE_HEADER_SIZE 16U
#define FILE_EVENTS_MAX 4096U
#define EVENT_IDS_MAX (1U << 22)
#define BUILD_ID_TABLE_MAX (64 * MIB)
#define FIRST_SYNTHETIC_RECORD 64U

#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

struct event_trailer {
	uint64_t id;
	uint64_t fields;
};

struct named_build_id {
	const char *path;
	struct build_id id;
};

static int read_at(const struct perf_file *file, void *bytes, size_t size, uint64_t place,
		   struct sinkd_error *error)
{
	if (add_saturating(place, size) > file->size)
		return report_damaged_file(error, "its header points past its end");

	int r = pread_full(file->fd, bytes, size, place);
	return r < 0 ? report(error, SINKD_ERROR_IO, r, "cannot read the perf.data: %m") : 0;
}

static int compare_trailers(const void *a, const void *b)
{
	return order_of(((const struct event_trailer *)a)->id, ((const struct event_trailer *)b)->id);
}

static int load_event_ids(struct perf_file *file, struct file_section ids, uint64_t fields,
			  struct sinkd_error *error)
{
	size_t count = ids.size / sizeof(uint64_t);

	if (ids.size > file->size ||
	    count + ARRAY_COUNT(struct event_trailer, &file->trailers) > EVENT_IDS_MAX)
		return report_damaged_file(error, "an event has too many ids");

	_cleanup_free_ uint64_t *values = calloc(count + 1, sizeof(*values));
	int r = values ? read_at(file, values, count * sizeof(*values), ids.offset, error)
		       : report_oom(error);
	for (size_t i = 0; r >= 0 && i < count; i++)
		buffer_append(&file->trailers, &(struct event_trailer){values[i], fields},
			      sizeof(struct event_trailer));
	return r;
}

static int load_events(struct perf_file *file, const struct file_header *header, struct sinkd_error *error)
{
	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    header->attrs.size < header->attr_size ||
	    header->attrs.size / header->attr_size > FILE_EVENTS_MAX)
		return report_damaged_file(error, "a bad list of events");

	for (uint64_t i = 0; i < header->attrs.size / header->attr_size; i++) {
		uint64_t place = header->attrs.offset + i * header->attr_size;
		struct perf_event_attr attr;
		struct file_section ids;

		int r = read_at(file, &attr, PERF_ATTR_SIZE_VER0, place, error);
		if (r >= 0)
			r = read_at(file, &ids, sizeof(ids), place + header->attr_size - sizeof(ids), error);
		if (r < 0)
			return r;

		uint64_t fields = attr.sample_id_all ? attr.sample_type & TRAILER_FIELDS : 0;
		if (i == 0)
			file->trailer_fields = fields;
		r = fields == file->trailer_fields ? 0 : load_event_ids(file, ids, fields, error);
		if (r < 0)
			return r;
	}
	array_sort(&file->trailers, sizeof(struct event_trailer), compare_trailers);
	return file->trailers.error < 0 ? report_oom(error) : 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct named_build_id *)a)->path, ((const struct named_build_id *)b)->path);
}

static void parse_build_ids(struct perf_file *file, const uint8_t *table, size_t size)
{
	struct build_id_entry entry;

	for (size_t at = 0; size - at > sizeof(entry); at += entry.header.size) {
		memcpy(&entry, table + at, sizeof(entry));
		if (entry.header.size <= sizeof(entry) || entry.header.size > size - at ||
		    !memchr(table + at + sizeof(entry), '\0', entry.header.size - sizeof(entry)))
			break;

		struct named_build_id named = {(const char *)table + at + sizeof(entry),
					       {.size = BUILD_ID_MAX}};
		if (entry.header.misc & MISC_BUILD_ID_SIZE)
			named.id.size = (uint8_t)MIN(entry.size, BUILD_ID_MAX);
		memcpy(named.id.bytes, entry.bytes, BUILD_ID_MAX);
		buffer_append(&file->build_ids, &named, sizeof(named));
	}
	array_sort(&file->build_ids, sizeof(struct named_build_id), compare_paths);
}

/*
 * The features' sections are listed after the data, in the order of their bits. A bad table is done without.
 */
static int load_build_ids(struct perf_file *file, const struct file_header *header, struct sinkd_error *error)
{
	uint64_t features = header->features[0];
	struct file_section section;
	uint64_t place =
		file->data_end +
		(uint64_t)__builtin_popcountll(features % (1U << FEATURE_BUILD_ID)) * sizeof(section);

	if (file->unfinished || !(features >> FEATURE_BUILD_ID & 1) ||
	    read_at(file, &section, sizeof(section), place, NULL) < 0 ||
	    section.size > MIN(file->size, BUILD_ID_TABLE_MAX))
		return 0;

	uint8_t *table = arena_alloc(&file->arena, section.size, 1);
	if (table && read_at(file, table, section.size, section.offset, NULL) >= 0)
		parse_build_ids(file, table, section.size);
	return !table || file->build_ids.error < 0 ? report_oom(error) : 0;
}

static void load_recovery_notes(struct perf_file *file)
{
	struct recovery_notes notes;

	if (read_at(file, &notes, sizeof(notes), sizeof(struct file_header), NULL) < 0 ||
	    memcmp(notes.magic, NOTES_MAGIC, sizeof(notes.magic)) != 0)
		return;
	file->from_sinkd = true;
	file->stated_completeness = notes.ended ? MIN(notes.completeness, SINKD_GAPS) : SINKD_GAPS;
}

int perf_file_open(struct perf_file *file, int fd, struct sinkd_error *error)
{
	struct file_header header;
	struct stat status;

	file->fd = fd;
	if (fstat(fd, &status) < 0)
		return report(error, SINKD_ERROR_IO, negative_errno(), "cannot read the perf.data: %m");
	file->size = (uint64_t)status.st_size;

	int r = read_at(file, &header, sizeof(header), 0, error);
	if (r < 0)
		return r;
	if (header.size == PIPE_HEADER_SIZE)
		return report_bad_stream(
			error, "the perf.data is in perf's pipe format; record it to a file instead");
	if (header.data.offset > file->size)
		return report_damaged_file(error, "its header points past its end");

	file->data_start = header.data.offset;
	file->unfinished = header.data.size == 0 || header.data.size > file->size - file->data_start;
	file->data_end = file->unfinished ? file->size : file->data_start + header.data.size;
	load_recovery_notes(file);
	r = load_events(file, &header, error);
	return r < 0 ? r : load_build_ids(file, &header, error);
}

void perf_file_done(struct perf_file *file)
{
	closep(&file->fd);
	buffer_done(&file->trailers);
	buffer_done(&file->build_ids);
	arena_done(&file->arena);
}

/* Brings these bytes of the data into the window. */
static int slide_window(struct perf_file *file, uint64_t place, size_t size, struct sinkd_error *error)
{
	if (place >= file->window_start && place + size <= file->window_start + file->window_size)
		return 0;

	/* Little is read ahead, since a chunk often follows and is stepped over. */
	size_t wanted = MIN(MAX(size, 4 * KIB), file->data_end - place);
	file->window_start = place;
	file->window_size = 0;

	int r = read_at(file, file->window, wanted, place, error);
	if (r >= 0)
		file->window_size = wanted;
	return r;
}

/* Takes a field off the end of the body, if the record has it. */
static bool take_field(struct frame_cursor *body, uint64_t fields, uint64_t field, void *ret)
{
	if (!(fields & field) || body->size < sizeof(uint64_t))
		return false;
	body->size -= sizeof(uint64_t);
	memcpy(ret, body->data + body->size, sizeof(uint64_t));
	return true;
}

static void take_trailer(const struct perf_file *file, struct perf_record *record)
{
	struct event_trailer event = {.fields = file->trailer_fields};
	uint32_t pair[2];

	if (take_field(&record->body, event.fields, PERF_SAMPLE_IDENTIFIER, &event.id) &&
	    file->trailers.size > 0) {
		const struct event_trailer *other = bsearch(
			&event, file->trailers.data, ARRAY_COUNT(struct event_trailer, &file->trailers),
			sizeof(event), compare_trailers);

		event = other ? *other : event;
	}
	if (take_field(&record->body, event.fields, PERF_SAMPLE_CPU, pair)) {
		record->origin.cpu = pair[0];
		record->padding = file->from_sinkd ? pair[1] : 0;
	}
	(void)take_field(&record->body, event.fields, PERF_SAMPLE_STREAM_ID, pair);
	(void)take_field(&record->body, event.fields, PERF_SAMPLE_ID, pair);
	(void)take_field(&record->body, event.fields, PERF_SAMPLE_TIME, &record->origin.time);
	if (take_field(&record->body, event.fields, PERF_SAMPLE_TID, pair)) {
		record->origin.pid = pair[0];
		record->origin.tid = pair[1];
	}
}

int perf_file_read(struct perf_file *file, uint64_t place, struct perf_record *ret, struct sinkd_error *error)
{
	struct perf_event_header header;

	if (add_saturating(place, sizeof(header)) > file->data_end)
		return 0;

	int r = slide_window(file, place, sizeof(header), error);
	if (r < 0)
		return r;
	memcpy(&header, file->window + (place - file->window_start), sizeof(header));
	if (header.size < sizeof(header) || place + header.size > file->data_end)
		return 0;

	r = slide_window(file, place, header.size, error);
	if (r < 0)
		return r;
	*ret = (struct perf_record){
		.header = header,
		.body = {file->window + (place - file->window_start) + sizeof(header),
			 header.size - sizeof(header)},
		.origin = {.cpu = CPU_UNKNOWN},
	};
	if (header.type < FIRST_SYNTHETIC_RECORD && header.type != PERF_RECORD_SAMPLE)
		take_trailer(file, ret);
	return 1;
}

struct build_id perf_file_find_build_id(const struct perf_file *file, const char *path)
{
	const struct named_build_id key = {.path = path}, *found = NULL;

	if (file->build_ids.size > 0)
		found = bsearch(&key, file->build_ids.data,
				ARRAY_COUNT(struct named_build_id, &file->build_ids), sizeof(key),
				compare_paths);
	return found ? found->id : key.id;
}
