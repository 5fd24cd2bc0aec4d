/* SPDX-License-Identifier: MIT */
/* Prints each taken branch and each exception of the recording on standard input, as "TID FROM TO". */
#include <err.h>
#include <inttypes.h>
#include <sinkd/decode.h>
#include <stdio.h>
#include <unistd.h>

static void print_event(const struct sinkd_trace_event *event, void *userdata)
{
	FILE *file = userdata;

	fprintf(file, "%" PRIu32 " %" PRIx64 " ", event->thread->tid, event->from.address);
	if (event->type == SINKD_TRACE_BRANCH)
		fprintf(file, "%" PRIx64 "\n", event->to.address);
	else
		fprintf(file, "%s\n", sinkd_trace_reason_name(event->reason));
}

int main(void)
{
	struct sinkd_decoder *decoder;
	struct sinkd_error error;
	int r;

	if (sinkd_decoder_new(STDIN_FILENO, &decoder, &error) < 0)
		errx(1, "%s", error.message);
	sinkd_decoder_set_callback(decoder, SINKD_TRACE_BRANCH | SINKD_TRACE_EXCEPTION, print_event, stdout);
	while ((r = sinkd_decoder_step(decoder, &error)) > 0)
		continue;
	sinkd_decoder_free(decoder);
	if (r < 0)
		errx(1, "%s", error.message);
	return 0;
}
