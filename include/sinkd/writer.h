/* SPDX-License-Identifier: MIT */
/* Saves a stream, as perf.data or as it is. Include <sinkd/sinkd.h>. */
#ifndef SINKD_WRITER_H
#define SINKD_WRITER_H

#include <sinkd/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

enum sinkd_writer_flags {
	SINKD_WRITE_STREAM = 0x1,            /* copy the stream to any fd, instead of making perf.data */
	SINKD_WRITE_NO_BUILD_ID_CACHE = 0x2, /* perf's -N: leave its cache, ~/.debug, alone */
	SINKD_WRITE_NO_BUILD_IDS = 0x4,      /* perf's -B: no build-id table, and no cache either */
	SINKD_WRITE_KEEP_DATA = 0x8,    /* chunks keep their data for the caller, at the cost of a copy */
	SINKD_WRITE_AWAIT_CLOSE = 0x10, /* after END, wait for the input to close; since 1.1 */
};

/*
 * Saves what the reader reads, which must be unread so far, and must from now on be read only through the
 * writer. For perf.data, fd is a regular file that is open for reading and writing; it is emptied.
 */
SINKD_PUBLIC int sinkd_writer_new(struct sinkd_reader *reader, int fd, unsigned flags,
				  struct sinkd_writer **ret, struct sinkd_error *error);
/* A perf.data that was never finished, as after kill -9 or on a full disk, needs sinkd_convert. */
SINKD_PUBLIC void sinkd_writer_free(struct sinkd_writer *writer);

/*
 * sinkd_reader_next, but the frame has also been saved. ret may be NULL. It waits for the output, and for
 * the input only if that blocks. A failure to write is SINKD_ERROR_IO, and raises no SIGPIPE.
 */
SINKD_PUBLIC int sinkd_writer_next(struct sinkd_writer *writer, const struct sinkd_frame **ret,
				   struct sinkd_error *error);

/*
 * Makes the file valid up to its last whole chunk. Call it once, however the stream ended. It also reports
 * what close would, and a file that has lost records. After a failure the totals say SINKD_GAPS.
 */
SINKD_PUBLIC int sinkd_writer_finish(struct sinkd_writer *writer, struct sinkd_error *error);

/*
 * Saves the rest of the stream, waiting as needed, and finishes even on failure. SINKD_ERROR_CUT_SHORT leaves
 * a valid file. So does the SINKD_ERROR_BAD_STREAM for input that goes on after END, which is left unread.
 */
SINKD_PUBLIC int sinkd_writer_run(struct sinkd_writer *writer, struct sinkd_error *error);

/*
 * A printable line on what may keep the file from decoding, such as a binary that was not cached, or "".
 * Several warnings are joined by "; ". Ask after sinkd_writer_finish, which finds some of them.
 */
SINKD_PUBLIC const char *sinkd_writer_get_warning(const struct sinkd_writer *writer);

/*
 * Makes a perf.data from a stream, or from a file that a writer made, finished or not. An input that was
 * cut short is no error: the totals then have "ended" false. ret may be NULL.
 */
SINKD_PUBLIC int sinkd_convert(int input_fd, int output_fd, unsigned flags, struct sinkd_totals **ret,
			       struct sinkd_error *error);

/* Takes a snapshot of a lease and saves it, in one blocking call. ret may be NULL. */
SINKD_PUBLIC int sinkd_lease_save(struct sinkd_lease *lease, int fd, unsigned flags,
				  struct sinkd_totals **ret, struct sinkd_error *error);

/* Only for totals from sinkd_convert and sinkd_lease_save. */
SINKD_PUBLIC void sinkd_totals_free(struct sinkd_totals *totals);

/*
 * Copies the running kernel's code and symbols to a new folder "kcore_dir" in a directory, as
 * `perf record --kcore` does. Write the perf.data there under the name "data", and give perf the directory:
 * it can then decode kernel trace on any machine. A failure leaves nothing behind. Since 1.1.
 */
SINKD_PUBLIC int sinkd_kcore_save(int directory_fd, struct sinkd_error *error);
/* Whether the caller may read the kernel's code. Both fail with SINKD_ERROR_DENIED if not. Since 1.1. */
SINKD_PUBLIC int sinkd_kcore_check(struct sinkd_error *error);

#ifdef __cplusplus
}
#endif

#endif
