/* SPDX-License-Identifier: MIT */
/* Runs a program, decodes its trace as it comes, and prints the hottest functions with their callers. */
#include <err.h>
#include <inttypes.h>
#include <sinkd/decode.h>
#include <sinkd/sinkd.h>
#include <stdio.h>
#include <sys/wait.h>

static struct sinkd_error error;

static int check(int result)
{
	if (result < 0)
		errx(1, "%s", error.message);
	return result;
}

static void print_hottest(struct sinkd_decoder *decoder)
{
	const struct sinkd_decode_status *status = sinkd_decoder_get_status(decoder);
	struct sinkd_profile *profile;

	check(sinkd_decoder_get_profile(decoder, NULL, &profile, &error));
	for (size_t i = 0; i < profile->n_functions && i < 10; i++) {
		const struct sinkd_function_counts *hot = profile->functions[i];

		printf("%12" PRIu64 " instructions in %" PRIu64 " calls of %s", hot->self_instructions,
		       hot->calls, hot->function->name);
		for (const struct sinkd_call_node *up = hot->nodes[0]->parent; up->parent; up = up->parent)
			printf(" < %s", up->function->name);
		putchar('\n');
	}
	for (size_t i = 0; i < status->n_problems; i++)
		warnx("%s", status->problems[i]->message);
	printf("trace: %s\n", sinkd_completeness_name(status->completeness));
	sinkd_profile_free(profile);
}

int main(int argc, char **argv)
{
	struct sinkd_client *client;
	struct sinkd_lease *lease;
	struct sinkd_reader *reader;
	struct sinkd_decoder *decoder;
	int status;

	if (argc < 2)
		errx(2, "give a program to run, with its arguments");

	/* These last as long as this program does. One that goes on would free each of them. */
	struct sinkd_launch *launch = sinkd_launch_new(argv + 1);
	check(sinkd_client_new(&client, &error));
	check(sinkd_launch_trace(launch, client, sinkd_request_new(), &lease, &reader, &error));
	check(sinkd_decoder_new_from_reader(reader, &decoder, &error));
	while (check(sinkd_decoder_step(decoder, &error)) > 0)
		continue; /* a profiler with a window would call print_hottest here too */
	print_hottest(decoder);

	check(sinkd_launch_wait(launch, &status, &error));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
