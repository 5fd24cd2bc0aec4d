/* SPDX-License-Identifier: MIT */
/* A stream or a perf.data, through the decoder. The golden recordings' program can be found. */
#include <sys/mman.h>

#include "fileio.h"
#include "fuzz.h"
#include "recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("recording", MFD_CLOEXEC);
	struct sinkd_decoder *decoder;
	struct sinkd_error error;

	require(fd >= 0 && pwrite_full(fd, data, size, 0) >= 0);
	if (sinkd_decoder_new(fd, &decoder, &error) < 0) {
		require(error.message[0] != '\0' && text_is_printable(error.message));
		return 0;
	}
	require(sinkd_decoder_set_symfs(decoder, GOLDEN_ROOT, &error) == 0);
	sinkd_decoder_set_workers(decoder, 0);
	(void)decode_checked(decoder, NULL, NULL, &error);
	sinkd_decoder_free(decoder);
	return 0;
}
