#include "workload.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

/* This is a little faster than the board runs calls while it traces them, so it holds back only untraced
 * ones. */
#define STEADY_NSEC_PER_CALL 125
#define STEADY_BATCH 10000

static _Noreturn void usage(void)
{
	errx(EX_USAGE,
	     "usage: [--wait GATE] [--linger GATE] [--rounds N] [--pause USEC] [--late] [--steady] COUNT...");
}

static long parse_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number < 0)
		usage();
	return number;
}

struct workload workload_parse(int argc, char **argv, unsigned max_counts)
{
	static const struct option options[] = {
		{"wait", required_argument, NULL, 'w'},
		{"linger", required_argument, NULL, 'l'},
		{"rounds", required_argument, NULL, 'r'},
		{"pause", required_argument, NULL, 'p'},
		{"late", no_argument, NULL, 'L'},
		{"steady", no_argument, NULL, 's'},
		{0},
	};
	struct workload workload = {.rounds = 1};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) >= 0) {
		if (option == 'w')
			workload.wait = optarg;
		else if (option == 'l')
			workload.linger = optarg;
		else if (option == 'r')
			workload.rounds = parse_number(optarg);
		else if (option == 'p')
			workload.pause_usec = parse_number(optarg);
		else if (option == 'L')
			workload.late = true;
		else if (option == 's')
			workload.steady = true;
		else
			usage();
	}
	if (optind == argc || (unsigned)(argc - optind) > max_counts)
		usage();
	while (optind < argc)
		workload.counts[workload.n_counts++] = parse_number(argv[optind++]);
	return workload;
}

void workload_pass_gate(const char *path)
{
	char byte;
	int fd;

	if (!path)
		return;
	if (mkfifo(path, 0666) < 0 && errno != EEXIST)
		err(EX_CANTCREAT, "%s", path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(EX_NOINPUT, "%s", path);
	while (read(fd, &byte, 1) > 0)
		continue;
	close(fd);
	unlink(path);
}

static long now_nsec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/*
 * The board runs untraced code some twenty times faster than traced code, which real CPUs do not. This waits
 * out the difference. It spins, because a sleep would drain the sink.
 */
static void call_steadily(calls_fn *calls, long count)
{
	for (long left = count; left > 0; left -= STEADY_BATCH) {
		long batch = MIN(left, STEADY_BATCH), end = now_nsec() + batch * STEADY_NSEC_PER_CALL;

		calls(batch);
		/* QEMU takes its global lock to read the clock, so the other CPUs need time between reads. */
		while (now_nsec() < end)
			for (volatile int i = 0; i < 1000; i++)
				continue;
	}
}

void workload_run_rounds(const struct workload *workload, calls_fn *calls, long count)
{
	for (long round = 0; round < workload->rounds; round++) {
		if (round > 0 && workload->pause_usec > 0)
			usleep((useconds_t)workload->pause_usec);
		if (workload->steady)
			call_steadily(calls, count);
		else
			calls(count);
	}
}

int workload_main(int argc, char **argv, calls_fn *calls)
{
	struct workload workload = workload_parse(argc, argv, 1);

	workload_pass_gate(workload.wait);
	workload_run_rounds(&workload, calls, workload.counts[0]);
	workload_pass_gate(workload.linger);
	return EXIT_SUCCESS;
}
