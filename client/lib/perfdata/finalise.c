/* SPDX-License-Identifier: MIT */
#include "finalise.h"

#include <sys/stat.h>

#include "epilogue.h"
#include "fileio.h"
#include "reuse.h"
#include "sections.h"
#include "totals.h"

#define BLOCK_READ_SIZE (128 * KIB)
/* After skipping a chunk, little is read, since the next thing is likely to be another chunk to skip. */
#define BLOCK_READ_SIZE_AFTER_JUMP (4 * KIB)

struct scan {
	int fd;
	uint64_t limit;
	struct buffer block;
	uint64_t block_offset;
	uint64_t block_size;

	uint64_t end; /* of the last whole record or chunk */
	uint64_t bytes;
	uint64_t chunks;
	struct buffer covers;    /* of struct file_section; perfdata.c explains covers */
	struct buffer uncovered; /* likewise: the chunks before the first cover, and the epilogues */
	struct reuse reuse;
	struct epilogues epilogues;
};

static void scan_done(struct scan *scan)
{
	buffer_done(&scan->block);
	buffer_done(&scan->covers);
	buffer_done(&scan->uncovered);
	reuse_done(&scan->reuse);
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
	    header->data.offset < file_origin_offset(ret) + ret->notes.origin_size ||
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
		.completeness = scan->bytes > 0
					? (enum sinkd_completeness)MIN(notes->completeness, SINKD_GAPS)
					: SINKD_GAPS,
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

/* Brings bytes of the file into the block. 0 if they are not all there. */
static int peek(struct scan *scan, uint64_t offset, size_t size, const struct perf_event_header **ret)
{
	if (offset + size > scan->limit)
		return 0;

	uint64_t block_end = scan->block_offset + scan->block_size;
	if (offset + size > block_end) {
		uint64_t wanted =
			offset > block_end ? MAX(size, BLOCK_READ_SIZE_AFTER_JUMP) : BLOCK_READ_SIZE;

		scan->block_offset = offset;
		scan->block_size = MIN(wanted, scan->limit - offset);
		int r = pread_full(scan->fd, scan->block.data, scan->block_size, offset);
		if (r < 0)
			return r;
	}
	*ret = (const struct perf_event_header *)(scan->block.data + (offset - scan->block_offset));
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

/*
 * Steps over an AUXTRACE record. chunk_size counts the chunk's tail, and is 0 for a record that carries a
 * cover.
 */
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

	r = reuse_learn(&scan->reuse, record);
	if (r < 0)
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

static int scan_records(struct scan *scan, const struct file_head *head, struct binaries *binaries)
{
	const struct recovery_notes *notes = &head->notes;
	struct perf_event_attr trace_event = {0};
	struct stat status;

	int r = pread_full(scan->fd, &trace_event, MIN(FILE_ATTR_SIZE, head->header.attrs.size),
			   head->header.attrs.offset);
	if (r < 0)
		return r;
	if (fstat(scan->fd, &status) < 0)
		return negative_errno();
	if (!buffer_extend(&scan->block, BLOCK_READ_SIZE))
		return -ENOMEM;

	scan->limit = MIN((uint64_t)status.st_size, notes->records_end > 0 ? notes->records_end : UINT64_MAX);
	scan->end = notes->records_offset;
	scan->reuse.awaits_exec = trace_event.enable_on_exec;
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

/*
 * The gap for an early end is not kept in the notes, so that each repair infers it afresh, with its record.
 */
static int write_trailer(struct scan *scan, const struct recovery_notes *notes, struct sinkd_totals *totals)
{
	_cleanup_buffer_ struct buffer trailer = {0};
	struct record_aux loss = loss_record(0, 0);

	epilogues_put(&scan->epilogues, scan->end, &trailer, &scan->uncovered);
	reuse_put_blanks(&scan->reuse, &trailer);

	/* Whether an owner's exit is a gap depends on END's text, which the notes do not keep. */
	bool lacks_gap = totals->reason != SINKD_REASON_OWNER_EXITED && totals_lack_cut_short_gap(totals);
	if (lacks_gap)
		totals_add_gap(totals, &(struct sinkd_gap){.cause = SINKD_GAP_CUT_SHORT});
	if (lacks_gap || !totals->ended)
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

static int write_sections(struct scan *scan, struct file_head *head, const struct binaries *binaries)
{
	/* Covers come first in the index, since perf searches it from the start for each chunk. */
	buffer_append(&scan->covers, scan->uncovered.data, scan->uncovered.size);
	return scan->covers.error < 0 ? scan->covers.error
				      : sections_write(scan->fd, scan->end, head, binaries, &scan->covers);
}

int file_finalise(int fd, uint64_t written, struct binaries *binaries, struct finalised *ret)
{
	_cleanup_(scan_done) struct scan scan = {.fd = fd};
	struct file_head head;

	int r = file_read_head(fd, &head);
	if (r >= 0)
		r = scan_records(&scan, &head, binaries);
	if (r >= 0)
		r = end_records(&scan, written, &head);
	if (r < 0)
		return r;

	get_totals(&head.notes, &scan, &ret->totals);
	ret->lost_records = head.notes.records_end < written;
	ret->warning[0] = '\0';
	if (scan.chunks > 0)
		reuse_warn(&scan.reuse, ret->warning, sizeof(ret->warning));

	r = write_trailer(&scan, &head.notes, &ret->totals);
	if (r >= 0)
		r = stretch_covers(&scan);
	if (r >= 0)
		r = write_sections(&scan, &head, binaries);
	if (r < 0)
		return r;

	head.header.data.size = scan.end - head.header.data.offset;
	return pwrite_full(fd, &head, sizeof(head), 0);
}
