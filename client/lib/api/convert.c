/* SPDX-License-Identifier: MIT */
/* Whole recordings in one call. */
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "fileio.h"
#include "finalise.h"
#include "perfdata.h"
#include "sections.h"
#include "writer.h"

struct totals {
	struct sinkd_totals public;
	char message[1024];
	char warning[WARNING_SIZE];
};

void sinkd_totals_free(struct sinkd_totals *totals)
{
	free(totals);
}

/* A stream that was cut short is no error here. Its totals say so. */
static int save_stream(struct sinkd_reader *reader, int fd, unsigned flags, struct totals *totals,
		       struct sinkd_error *error)
{
	_cleanup_(sinkd_writer_freep) struct sinkd_writer *writer = NULL;
	struct sinkd_error failure;

	int r = sinkd_writer_new(reader, fd, flags, &writer, error);
	if (r < 0)
		return r;
	if (sinkd_writer_run(writer, &failure) < 0 && failure.kind != SINKD_ERROR_CUT_SHORT)
		return error_forward(error, &failure);

	totals->public = *sinkd_reader_get_totals(reader);
	(void)snprintf(totals->message, sizeof(totals->message), "%s", totals->public.message);
	totals->public.message = totals->message;
	(void)snprintf(totals->warning, sizeof(totals->warning), "%s", sinkd_writer_get_warning(writer));
	totals->public.warning = totals->warning;
	return 0;
}

static int convert_stream(int input_fd, int output_fd, unsigned flags, struct totals *totals,
			  struct sinkd_error *error)
{
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;

	int r = sinkd_reader_new(input_fd, &reader, error);
	return r < 0 ? r : save_stream(reader, output_fd, flags, totals, error);
}

static int copy_whole_file(int from, int to)
{
	off_t offset = 0;
	ssize_t n;

	if (ftruncate(to, 0) < 0 || lseek(to, 0, SEEK_SET) < 0)
		return negative_errno();
	while ((n = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, GIB))) > 0)
		continue;
	return n < 0 ? negative_errno() : 0;
}

static int check_nothing_follows(int fd, const struct file_head *head, struct sinkd_error *error)
{
	struct stat status;
	uint64_t end;

	if (sections_find_end(fd, head, &end) < 0 || fstat(fd, &status) < 0 ||
	    (uint64_t)status.st_size <= end)
		return 0;
	return report_bad_stream(
		error,
		"more follows the end of the perf.data, as when two files are joined; split the input with 'head -c %" PRIu64
		"' and 'tail -c +%" PRIu64 "'",
		end, end + 1);
}

static int repair(int input_fd, int output_fd, unsigned flags, struct totals *totals,
		  struct sinkd_error *error)
{
	_cleanup_(binaries_done) struct binaries binaries = binaries_make(flags);
	struct finalised finalised;
	struct file_head head;

	if (flags & SINKD_WRITE_STREAM)
		return report_invalid(error, "a perf.data cannot be turned back into a stream");

	int r = perfdata_check_output(output_fd, error);
	if (r < 0)
		return r;

	r = file_read_head(input_fd, &head);
	if (r == -EBADMSG)
		return report_bad_stream(
			error,
			"the input is a perf.data that sinkd did not write, or that ends before its first record");
	if (r >= 0 && check_nothing_follows(input_fd, &head, error) < 0)
		return -EBADMSG;
	if (r >= 0)
		r = copy_whole_file(input_fd, output_fd);
	if (r >= 0)
		r = file_finalise(output_fd, 0, &binaries, &finalised);
	if (r >= 0)
		r = collect_late_error(output_fd);
	if (r < 0)
		return report(error, SINKD_ERROR_IO, r, "cannot copy the recording: %m");

	binaries_finish(&binaries);
	memcpy(totals->warning, finalised.warning, sizeof(totals->warning));
	binaries_warn(&binaries, totals->warning, sizeof(totals->warning));
	totals->public = finalised.totals;
	totals->public.warning = totals->warning;
	return 0;
}

static bool is_perf_data(int fd)
{
	char magic[sizeof(PERF_MAGIC) - 1];

	return pread_full(fd, magic, sizeof(magic), 0) >= 0 && memcmp(magic, PERF_MAGIC, sizeof(magic)) == 0;
}

int sinkd_convert(int input_fd, int output_fd, unsigned flags, struct sinkd_totals **ret,
		  struct sinkd_error *error)
{
	_cleanup_free_ struct totals *totals = calloc(1, sizeof(*totals));

	int r = totals ? writer_check_arguments(input_fd, output_fd, flags, error) : report_oom(error);
	if (r >= 0)
		r = (is_perf_data(input_fd) ? repair : convert_stream)(input_fd, output_fd, flags, totals,
								       error);
	if (r >= 0 && ret)
		*ret = &TAKE_PTR(totals)->public;
	return r;
}

int sinkd_lease_save(struct sinkd_lease *lease, int fd, unsigned flags, struct sinkd_totals **ret,
		     struct sinkd_error *error)
{
	_cleanup_free_ struct totals *totals = calloc(1, sizeof(*totals));
	_cleanup_(sinkd_reader_freep) struct sinkd_reader *reader = NULL;

	int r = totals ? sinkd_lease_snapshot(lease, &reader, error) : report_oom(error);
	if (r >= 0)
		r = save_stream(reader, fd, flags, totals, error);
	if (r >= 0 && !totals->public.ended)
		r = error_forward(error, &reader->failure);
	if (r >= 0 && ret)
		*ret = &TAKE_PTR(totals)->public;
	return r;
}
