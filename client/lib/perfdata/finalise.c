/* SPDX-License-Identifier: MIT */
#include "finalise.h"

#include <sys/stat.h>

#include "epilogue.h"
#include "fileio.h"

#define WINDOW_SIZE (128 * KIB)
/* Read after a jump, where the next thing is likely to be another chunk to jump over. */
#define WINDOW_SIZE_AFTER_JUMP (4 * KIB)

struct scan {
	int fd;
	uint64_t limit;
	struct buffer window;
	uint64_t window_offset;
	uint64_t window_size;

	uint64_t end; /* of the last whole record or chunk */
	uint64_t bytes;
	uint64_t chunks;
	struct buffer covers; /* both of struct file_section, as the index wants them */
	struct buffer uncovered;
	struct epilogues epilogues;
};

static void scan_done(struct scan *scan)
{
	buffer_done(&scan->window);
	buffer_done(&scan->covers);
	buffer_done(&scan->uncovered);
}

int file_read_head(int fd, struct file_head *ret)
{
	const struct file_header *header = &ret->header;
	struct stat status;

	int r = pread_full(fd, ret, sizeof(*ret), 0);
	if (r < 0)
		return r == -ENODATA ? -EBADMSG : r;
	if (fstat(fd, &status) < 0)
		return negative_errno();

	if (memcmp(header->magic, PERF_MAGIC, sizeof(header->magic)) != 0 ||
	    memcmp(ret->notes.magic, NOTES_MAGIC, sizeof(ret->notes.magic)) != 0 ||
	    header->attrs.offset != sizeof(*ret) ||
	    header->attrs.size > EVENTS_MAX * sizeof(struct file_attr) ||
	    header->data.offset < header->attrs.offset + header->attrs.size ||
	    ret->notes.records_offset < header->data.offset ||
	    ret->notes.records_offset > (uint64_t)status.st_size)
		return -EBADMSG;
	return 0;
}

void notes_set_totals(struct recovery_notes *notes, const struct sinkd_totals *totals)
{
	notes->windows = totals->windows;
	memcpy(notes->gaps_by_cause, totals->gaps_by_cause, sizeof(notes->gaps_by_cause));
	notes->lost_bytes = totals->lost_bytes;
	notes->lost_nsec = totals->lost_nsec;
	notes->anonymous_mappings = totals->anonymous_mappings;
	notes->completeness = (uint8_t)totals->completeness;
	notes->pid_namespace = totals->pid_namespace;
	notes->ended = totals->ended;
	notes->reason = (uint8_t)totals->reason;
}

static void get_totals(const struct recovery_notes *notes, const struct scan *scan, struct sinkd_totals *ret)
{
	*ret = (struct sinkd_totals){
		.bytes = scan->bytes,
		.chunks = scan->chunks,
		.windows = notes->windows,
		.lost_bytes = notes->lost_bytes,
		.lost_nsec = notes->lost_nsec,
		.completeness = (enum sinkd_completeness)MIN(notes->completeness, SINKD_GAPS),
		.anonymous_mappings = notes->anonymous_mappings,
		.pid_namespace = notes->pid_namespace != 0,
		.ended = notes->ended != 0,
		.reason = notes->ended ? (enum sinkd_reason)notes->reason : SINKD_REASON_NONE,
		.message = "",
		.warning = "",
	};
	for (size_t cause = 0; cause < SINKD_GAP_CAUSE_SLOTS; cause++) {
		ret->gaps_by_cause[cause] = notes->gaps_by_cause[cause];
		ret->gaps += notes->gaps_by_cause[cause];
	}
}

/* Brings bytes of the file into the window. 0 if they are not all there. */
static int peek(struct scan *scan, uint64_t offset, size_t size, const struct perf_event_header **ret)
{
	if (offset + size > scan->limit)
		return 0;

	uint64_t window_end = scan->window_offset + scan->window_size;
	if (offset + size > window_end) {
		uint64_t wanted = offset > window_end ? MAX(size, WINDOW_SIZE_AFTER_JUMP) : WINDOW_SIZE;

		scan->window_offset = offset;
		scan->window_size = MIN(wanted, scan->limit - offset);
		int r = pread_full(scan->fd, scan->window.data, scan->window_size, offset);
		if (r < 0)
			return r;
	}
	*ret = (const struct perf_event_header *)(scan->window.data + (offset - scan->window_offset));
	return 1;
}

static int peek_record(struct scan *scan, uint64_t offset, const struct perf_event_header **ret)
{
	int r = peek(scan, offset, sizeof(**ret), ret);
	if (r <= 0)
		return r;
	if ((*ret)->size == 0 || (*ret)->size % sizeof(uint64_t) != 0) /* such as zeros after a power cut */
		return 0;
	return peek(scan, offset, (*ret)->size, ret);
}

/* Steps over an AUXTRACE: a chunk of this many bytes with its tail or, for 0, the carrier of a cover. */
static int scan_trace(struct scan *scan, uint64_t offset, uint64_t chunk_size, uint64_t tail)
{
	const struct perf_event_header *record;

	int r = peek_record(scan, offset, &record);
	if (r <= 0)
		return r;

	const struct record_auxtrace *trace = (const struct record_auxtrace *)record;
	uint64_t size = chunk_size > 0 ? align_up(chunk_size, sizeof(uint64_t)) : sizeof(*trace);
	if (record->type != RECORD_AUXTRACE || record->size != sizeof(*trace) || trace->size != size ||
	    size > scan->limit - offset - sizeof(*trace))
		return 0;

	if (chunk_size == 0)
		buffer_append(&scan->covers, &(struct file_section){offset + sizeof(*trace), sizeof(*trace)},
			      sizeof(struct file_section));
	else if (scan->covers.size == 0)
		buffer_append(&scan->uncovered, &(struct file_section){offset, sizeof(*trace)},
			      sizeof(struct file_section));
	if (chunk_size > 0)
		epilogues_learn(&scan->epilogues, record);
	scan->bytes += chunk_size - MIN(tail, chunk_size);
	scan->chunks += chunk_size > 0;
	scan->end = offset + sizeof(*trace) + size;
	return 1;
}

static int scan_next(struct scan *scan, struct binaries *binaries)
{
	const struct perf_event_header *record;

	int r = peek_record(scan, scan->end, &record);
	if (r <= 0)
		return r;

	const struct record_aux *aux = (const struct record_aux *)record;
	if (record->type == RECORD_AUXTRACE)
		return scan_trace(scan, scan->end, 0, 0);
	if (record->type == PERF_RECORD_AUX && record->size == sizeof(*aux) && aux->size > 0)
		return scan_trace(scan, scan->end + sizeof(*aux), aux->size, aux->sample.reserved);

	scan->end += record->size;
	epilogues_learn(&scan->epilogues, record);
	r = binaries_add(binaries, record);
	return r < 0 ? r : 1;
}

static int scan_records(struct scan *scan, const struct recovery_notes *notes, struct binaries *binaries)
{
	struct stat status;
	int r;

	if (fstat(scan->fd, &status) < 0)
		return negative_errno();
	if (!buffer_extend(&scan->window, WINDOW_SIZE))
		return -ENOMEM;

	scan->limit = MIN((uint64_t)status.st_size, notes->records_end > 0 ? notes->records_end : UINT64_MAX);
	scan->end = notes->records_offset;
	while ((r = scan_next(scan, binaries)) > 0)
		continue;
	return r;
}

/* Notes where the records end before anything follows them, so that a later scan stops there too. */
static int end_records(const struct scan *scan, uint64_t written, struct file_head *head)
{
	struct recovery_notes *notes = &head->notes;

	if (ftruncate(scan->fd, (off_t)scan->end) < 0)
		return negative_errno();

	if (!notes->ended || scan->end < MAX(written, notes->records_end)) {
		notes->ended = false;
		notes->completeness = SINKD_GAPS;
	}
	notes->records_end = scan->end;
	head->header.data.size = 0;
	memset(head->header.features, 0, sizeof(head->header.features));
	return pwrite_full(scan->fd, head, sizeof(*head), 0);
}

static int write_trailer(struct scan *scan, const struct recovery_notes *notes)
{
	_cleanup_buffer_ struct buffer trailer = {0};
	struct record_aux loss = loss_record(0, 0);

	epilogues_put(&scan->epilogues, scan->end, &trailer, &scan->uncovered);
	if (!notes->ended)
		buffer_append(&trailer, &loss, sizeof(loss));
	if (trailer.error < 0 || scan->covers.error < 0 || scan->uncovered.error < 0)
		return -ENOMEM;

	scan->end += trailer.size;
	return pwrite_full(scan->fd, trailer.data, trailer.size, notes->records_end);
}

static int stretch_covers(const struct scan *scan)
{
	const struct file_section *covers = (const struct file_section *)scan->covers.data;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < scan->covers.size / sizeof(*covers); i++) {
		uint64_t size = scan->end - covers[i].offset - covers[i].size;

		r = pwrite_full(scan->fd, &size, sizeof(size),
				covers[i].offset + offsetof(struct record_auxtrace, size));
	}
	return r;
}

static void put_u32(struct buffer *buffer, size_t value)
{
	buffer_append(buffer, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void put_string(struct buffer *buffer, const char *text, size_t size_max)
{
	char padded[128] = "";
	size_t length = strnlen(text, size_max);
	size_t size = align_up(length + 1, 64);

	memcpy(padded, text, length);
	put_u32(buffer, size);
	buffer_append(buffer, padded, size);
}

struct contents {
	const struct file_head *head;
	const struct scan *scan;
	const struct binaries *binaries;
	struct file_attr attrs[EVENTS_MAX];
};

static void put_events(const struct contents *contents, struct buffer *buffer)
{
	const struct recovery_notes *notes = &contents->head->notes;
	size_t count = contents->head->header.attrs.size / sizeof(struct file_attr);

	put_u32(buffer, count);
	put_u32(buffer, FILE_ATTR_SIZE);
	for (size_t i = 0; i < count; i++) {
		buffer_append(buffer, contents->attrs[i].attr, FILE_ATTR_SIZE);
		put_u32(buffer, 1);
		put_string(buffer, notes->event_names[i], sizeof(notes->event_names[i]));
		buffer_append(buffer, &(uint64_t){EVENT_ID(i)}, sizeof(uint64_t));
	}
}

/* Covers come first, since perf searches from the start for each chunk. */
static void put_index(const struct scan *scan, struct buffer *buffer)
{
	uint64_t count = (scan->covers.size + scan->uncovered.size) / sizeof(struct file_section);

	buffer_append(buffer, &count, sizeof(count));
	buffer_append(buffer, scan->covers.data, scan->covers.size);
	buffer_append(buffer, scan->uncovered.data, scan->uncovered.size);
}

static void put_feature(const struct contents *contents, enum feature feature, struct buffer *buffer)
{
	const struct recovery_notes *notes = &contents->head->notes;

	switch (feature) {
	case FEATURE_BUILD_ID:
		binaries_put_table(contents->binaries, buffer);
		break;
	case FEATURE_OSRELEASE:
		put_string(buffer, notes->release, sizeof(notes->release));
		break;
	case FEATURE_ARCH:
		put_string(buffer, "aarch64", sizeof("aarch64"));
		break;
	case FEATURE_NRCPUS:
		put_u32(buffer, notes->cpus_possible);
		put_u32(buffer, notes->cpus_online);
		break;
	case FEATURE_EVENT_DESC:
		put_events(contents, buffer);
		break;
	case FEATURE_AUXTRACE:
		put_index(contents->scan, buffer);
		break;
	}
}

static int write_features(struct file_head *head, const struct scan *scan, const struct binaries *binaries)
{
	static const enum feature features[] = {
		FEATURE_BUILD_ID, FEATURE_OSRELEASE,  FEATURE_ARCH,
		FEATURE_NRCPUS,   FEATURE_EVENT_DESC, FEATURE_AUXTRACE,
	};
	struct contents contents = {.head = head, .scan = scan, .binaries = binaries};
	struct file_section table[ELEMENTSOF(features)];
	_cleanup_buffer_ struct buffer bodies = {0};
	size_t first = binaries->count > 0 ? 0 : 1;
	size_t table_size = (ELEMENTSOF(features) - first) * sizeof(*table);

	int r = pread_full(scan->fd, contents.attrs, head->header.attrs.size, head->header.attrs.offset);
	if (r < 0)
		return r;

	for (size_t i = first; i < ELEMENTSOF(features); i++) {
		size_t start = bodies.size;

		put_feature(&contents, features[i], &bodies);
		table[i] = (struct file_section){scan->end + table_size + start, bodies.size - start};
		head->header.features[0] |= UINT64_C(1) << features[i];
	}

	r = bodies.error < 0 ? bodies.error : pwrite_full(scan->fd, table + first, table_size, scan->end);
	return r < 0 ? r : pwrite_full(scan->fd, bodies.data, bodies.size, scan->end + table_size);
}

int file_finalise(int fd, uint64_t written, struct binaries *binaries, struct sinkd_totals *ret)
{
	_cleanup_(scan_done) struct scan scan = {.fd = fd};
	struct file_head head;

	int r = file_read_head(fd, &head);
	if (r >= 0)
		r = scan_records(&scan, &head.notes, binaries);
	if (r >= 0)
		r = end_records(&scan, written, &head);
	if (r >= 0)
		r = write_trailer(&scan, &head.notes);
	if (r >= 0)
		r = stretch_covers(&scan);
	if (r >= 0)
		r = write_features(&head, &scan, binaries);
	if (r < 0)
		return r;

	if (ret)
		get_totals(&head.notes, &scan, ret);
	head.header.data.size = scan.end - head.header.data.offset;
	r = pwrite_full(fd, &head, sizeof(head), 0);
	return r < 0 ? r : head.notes.records_end < written;
}
