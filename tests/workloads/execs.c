/* usage: execs COUNT
 * Execs itself COUNT times, and then calls at_the_end() once. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

DEFINE_COUNTED(at_the_end)

int main(int argc, char **argv)
{
	long left = workload_parse(argc, argv, 1).counts[0];
	char count[24];

	if (left == 0) {
		call_at_the_end(1);
		return EXIT_SUCCESS;
	}
	(void)snprintf(count, sizeof(count), "%ld", left - 1);
	execlp(argv[0], argv[0], count, NULL);
	err(EXIT_FAILURE, "cannot exec itself");
}
