/* SPDX-License-Identifier: MIT */
#include "log-writer.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "clock.h"
#include "fileio.h"
#include "frame.h"

/* From this size on, a system call of its own costs less than copying a chunk twice. */
#define DIRECT_BYTES (16 * KIB)
#define PENDING_MAX (256 * KIB)
/* How much more than it wrote the worker trims at once. Trimming a lot would delay the next drain. */
#define TRIM_EXTRA (4 * MIB)
/* With 4 KiB pages. The larger ones of other machines would hold more memory than they are worth. */
#define HUGE_PAGE_SIZE (2 * MIB)
/* Each report wakes the broker and every reader, so a trickle of trace is reported in batches. */
#define REPORT_BYTES (128 * KIB)
#define REPORT_INTERVAL_NSEC (NSEC_PER_SEC / 10)
#define TRACED_REPORT_INTERVAL_NSEC (5 * NSEC_PER_SEC)

int log_writer_open(struct log_writer *writer, uint64_t offset)
{
	const struct capture_control *control =
		mmap(NULL, sizeof(*control), PROT_READ, MAP_SHARED, CAPTURE_FD_LOG, 0);

	if (control == MAP_FAILED)
		return negative_errno();
	*writer = (struct log_writer){.offset = offset,
				      .whole = offset,
				      .reported = offset,
				      .trimmed_at = offset,
				      .control = control};
	writer->copiers = copiers_new();
	if (!writer->copiers)
		return -ENOMEM;
	return log_trim_init(&writer->trim, CAPTURE_FD_LOG, control->tail);
}

void log_writer_close(struct log_writer *writer)
{
	if (writer->control)
		(void)munmap((void *)TAKE_PTR(writer->control), sizeof(*writer->control));
	copiers_free(TAKE_PTR(writer->copiers));
	buffer_done(&writer->copies);
	buffer_done(&writer->frames);
}

/*
 * With huge=within_size, a file gets a huge page only where its size covers all of one. A short log stays in
 * ordinary pages, and so does one that cannot be grown.
 */
static void grow_to_whole_page(struct log_writer *writer, uint64_t end)
{
	struct stat st;

	if (writer->offset < HUGE_PAGE_SIZE || end <= writer->page_end)
		return;
	writer->page_end = align_up(end, HUGE_PAGE_SIZE);
	if (fstat(CAPTURE_FD_LOG, &st) == 0 && st.st_blksize == HUGE_PAGE_SIZE)
		(void)!ftruncate(CAPTURE_FD_LOG, (off_t)writer->page_end);
}

static void write_bytes(struct log_writer *writer, const uint8_t *bytes, size_t size)
{
	grow_to_whole_page(writer, writer->offset + size);
	if (writer->error == 0)
		writer->error = pwrite_full(CAPTURE_FD_LOG, bytes, size, writer->offset);
	writer->offset += size;
}

static void trim(struct log_writer *writer)
{
	uint64_t most =
		writer->trim.end + writer->trim.unit + TRIM_EXTRA + writer->offset - writer->trimmed_at;

	log_trim_until(&writer->trim, CAPTURE_FD_LOG, MIN(most, (uint64_t)writer->control->tail));
	writer->trimmed_at = writer->offset;
}

static void write_frames(struct log_writer *writer)
{
	trim(writer);
	if (writer->error == 0)
		writer->error = writer->frames.error;
	write_bytes(writer, writer->frames.data, writer->frames.size);
	writer->frames.size = 0;
}

void log_writer_sync(struct log_writer *writer)
{
	if (writer->error == 0)
		writer->error = writer->copies.error
					?: copiers_write(writer->copiers, CAPTURE_FD_LOG,
							 (const struct copy *)writer->copies.data,
							 writer->copies.size / sizeof(struct copy));
	writer->copies.size = 0;
	if (writer->error == 0)
		writer->whole = writer->offset;
}

static void end_frame_directly(struct log_writer *writer, size_t start, const struct span *bytes)
{
	static const uint8_t padding[SINKD_FRAME_ALIGN];
	struct buffer *frames = &writer->frames;
	uint32_t length = (uint32_t)(frames->size - start - sizeof(struct sinkd_wire_frame) + bytes->size[0] +
				     bytes->size[1]);

	if (frames->error == 0)
		memcpy(frames->data + start + offsetof(struct sinkd_wire_frame, length), &length,
		       sizeof(length));
	write_frames(writer);
	for (size_t i = 0; i < 2 && bytes->size[i] > 0; i++) {
		buffer_append(&writer->copies, &(struct copy){bytes->data[i], bytes->size[i], writer->offset},
			      sizeof(struct copy));
		writer->offset += bytes->size[i];
	}
	write_bytes(writer, padding, align_up(length, SINKD_FRAME_ALIGN) - length);
}

void log_writer_end_frame(struct log_writer *writer, size_t start, const struct span *bytes)
{
	if (bytes->size[0] + bytes->size[1] >= DIRECT_BYTES) {
		end_frame_directly(writer, start, bytes);
		return;
	}
	buffer_append(&writer->frames, bytes->data[0], bytes->size[0]);
	buffer_append(&writer->frames, bytes->data[1], bytes->size[1]);
	frame_end(&writer->frames, start);
	if (writer->frames.size >= PENDING_MAX)
		write_frames(writer);
}

int log_writer_send(struct log_writer *writer, struct capture_report *report)
{
	bool failed = report->kind == CAPTURE_FAILED;

	if (writer->control)
		write_frames(writer);
	log_writer_sync(writer);
	if (writer->error < 0 && !failed)
		return writer->error;
	if (report->kind == CAPTURE_WROTE && writer->whole == writer->reported)
		return 0;

	writer->reported_at = now_nsec(CLOCK_MONOTONIC);
	int passed = writer->gate ? writer->gate->check(writer->gate, report->kind != CAPTURE_WROTE) : 1;
	if (passed <= 0 && !failed)
		return passed;
	if (passed > 0)
		writer->reported = writer->whole;
	else if (report->outdated != SINKD_GAP_UNKNOWN)
		report->outdated = SINKD_GAP_WITHHELD;
	report->log_offset = writer->reported;
	ssize_t n = TEMP_FAILURE_RETRY(send(CAPTURE_FD_SOCKET, report,
					    failed ? sizeof(*report) : CAPTURE_REPORT_SHORT, MSG_NOSIGNAL));
	return n < 0 ? negative_errno() : 0;
}

int log_writer_report(struct log_writer *writer, enum capture_report_kind kind)
{
	return log_writer_send(writer, &(struct capture_report){.kind = kind});
}

static uint64_t unreported(const struct log_writer *writer)
{
	return writer->offset + writer->frames.size - writer->reported;
}

/* While the readers' own work makes trace, they get theirs as late as the log allows. */
static bool spares_readers(const struct log_writer *writer)
{
	return writer->readers_are_traced && log_writer_room(writer) != UINT64_MAX;
}

static uint64_t report_due(const struct log_writer *writer)
{
	return writer->reported_at +
	       (spares_readers(writer) ? TRACED_REPORT_INTERVAL_NSEC : REPORT_INTERVAL_NSEC);
}

int log_writer_report_soon(struct log_writer *writer)
{
	uint64_t batch = spares_readers(writer) ? log_writer_room(writer) / 2 : REPORT_BYTES;

	if (unreported(writer) < batch && now_nsec(CLOCK_MONOTONIC) < report_due(writer))
		return writer->error;
	return log_writer_report(writer, CAPTURE_WROTE);
}

int log_writer_report_finish(struct log_writer *writer, bool tasks_alive)
{
	return log_writer_send(writer,
			       &(struct capture_report){.kind = CAPTURE_DONE, .tasks_alive = tasks_alive});
}

void log_writer_report_failure(struct log_writer *writer, const struct failure *failure,
			       enum sinkd_gap_cause outdated)
{
	(void)log_writer_send(
		writer,
		&(struct capture_report){.kind = CAPTURE_FAILED, .outdated = outdated, .failure = *failure});
}

uint64_t log_writer_room(const struct log_writer *writer)
{
	uint64_t limit = writer->control->room_until, end = writer->offset + writer->frames.size;

	return limit == UINT64_MAX ? limit : limit - MIN(limit, end);
}

uint64_t log_writer_next_due(const struct log_writer *writer)
{
	if (unreported(writer) > 0)
		return report_due(writer);
	if (log_writer_room(writer) == UINT64_MAX ||
	    writer->offset < writer->trim.end + 2 * writer->trim.unit)
		return UINT64_MAX;
	return now_nsec(CLOCK_MONOTONIC) + NSEC_PER_SEC;
}
