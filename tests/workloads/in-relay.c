/* Each thread makes the next and exits, --pause apart, until the --wait gate has opened. The thread of
 * that moment calls in_relay(). So the calls are traced only if attaching missed no thread. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

DEFINE_COUNTED(in_relay)

static struct workload workload;
static atomic_bool gate_passed;

static void pass_baton(void);

static void *run_leg(void *unused)
{
	usleep((useconds_t)workload.pause_usec);
	if (gate_passed) {
		call_in_relay(workload.counts[0]);
		_exit(EXIT_SUCCESS);
	}
	pass_baton();
	return unused;
}

static void pass_baton(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run_leg, NULL) != 0 || pthread_detach(thread) != 0)
		errx(EXIT_FAILURE, "cannot create a thread");
}

int main(int argc, char **argv)
{
	workload = workload_parse(argc, argv, 1);
	pass_baton();
	workload_pass_gate(workload.wait);
	gate_passed = true;
	for (;;)
		pause();
}
