/* SPDX-License-Identifier: MIT */
#include "output.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "clock.h"
#include "fileio.h"
#include "frame.h"

/* From this size on, a system call of its own costs less than copying a chunk twice. */
#define DIRECT_BYTES (16 * KIB)
#define PENDING_MAX (256 * KIB)
/* How much more than it wrote the worker frees at once. A large hole would delay the next drain. */
#define HOLE_EXTRA (4 * MIB)

int output_open(struct output *output, uint64_t offset)
{
	const struct capture_control *control =
		mmap(NULL, sizeof(*control), PROT_READ, MAP_SHARED, CAPTURE_FD_LOG, 0);

	if (control == MAP_FAILED)
		return negative_errno();
	*output = (struct output){.offset = offset, .reported = offset, .tidied = offset, .control = control};
	return log_trim_init(&output->trim, CAPTURE_FD_LOG, control->tail);
}

void output_close(struct output *output)
{
	if (output->control)
		(void)munmap((void *)TAKE_PTR(output->control), sizeof(*output->control));
	buffer_done(&output->frames);
}

static void write_bytes(struct output *output, const uint8_t *bytes, size_t size)
{
	if (output->error == 0)
		output->error = pwrite_full(CAPTURE_FD_LOG, bytes, size, output->offset);
	output->offset += size;
}

static void tidy(struct output *output)
{
	uint64_t most = output->trim.end + output->trim.unit + HOLE_EXTRA + output->offset - output->tidied;

	log_trim_until(&output->trim, CAPTURE_FD_LOG, MIN(most, (uint64_t)output->control->tail));
	output->tidied = output->offset;
}

static void write_frames(struct output *output)
{
	tidy(output);
	if (output->error == 0)
		output->error = output->frames.error;
	write_bytes(output, output->frames.data, output->frames.size);
	output->frames.size = 0;
}

static void end_frame_directly(struct output *output, size_t start, const struct span *bytes)
{
	static const uint8_t padding[SINKD_FRAME_ALIGN];
	struct buffer *frames = &output->frames;
	uint32_t length = (uint32_t)(frames->size - start - sizeof(struct sinkd_wire_frame) + bytes->size[0] +
				     bytes->size[1]);

	if (frames->error == 0)
		memcpy(frames->data + start + offsetof(struct sinkd_wire_frame, length), &length,
		       sizeof(length));
	write_frames(output);
	write_bytes(output, bytes->data[0], bytes->size[0]);
	write_bytes(output, bytes->data[1], bytes->size[1]);
	write_bytes(output, padding, align_up(length, SINKD_FRAME_ALIGN) - length);
}

void output_end_frame(struct output *output, size_t start, const struct span *bytes)
{
	if (bytes->size[0] + bytes->size[1] >= DIRECT_BYTES) {
		end_frame_directly(output, start, bytes);
		return;
	}
	buffer_append(&output->frames, bytes->data[0], bytes->size[0]);
	buffer_append(&output->frames, bytes->data[1], bytes->size[1]);
	frame_end(&output->frames, start);
	if (output->frames.size >= PENDING_MAX)
		write_frames(output);
}

static int send_report(const struct capture_report *report, size_t size)
{
	return TEMP_FAILURE_RETRY(send(CAPTURE_FD_SOCKET, report, size, MSG_NOSIGNAL)) < 0 ? negative_errno()
											   : 0;
}

int output_report(struct output *output, enum capture_report_kind kind)
{
	write_frames(output);
	if (output->error < 0)
		return output->error;
	if (kind == CAPTURE_WROTE && output->offset == output->reported)
		return 0;

	output->reported = output->offset;
	return send_report(&(struct capture_report){.kind = kind, .log_offset = output->offset},
			   CAPTURE_REPORT_SHORT);
}

void output_report_failure(const struct output *output, const struct failure *failure)
{
	struct capture_report report = {.kind = CAPTURE_FAILED, .log_offset = output->reported};

	report.failure = *failure;
	(void)send_report(&report, sizeof(report));
}

uint64_t output_room(const struct output *output)
{
	uint64_t limit = output->control->room_until, end = output->offset + output->frames.size;

	return limit == UINT64_MAX ? limit : limit - MIN(limit, end);
}

uint64_t output_next_due(const struct output *output)
{
	if (output_room(output) == UINT64_MAX || output->offset < output->trim.end + 2 * output->trim.unit)
		return UINT64_MAX;
	return now_nsec(CLOCK_MONOTONIC) + NSEC_PER_SEC;
}
