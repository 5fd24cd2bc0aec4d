/*
 * Calls act() for each count in turn, and stands at the --wait gate before each and the --linger gate after.
 */
#include <stdlib.h>

#include "workload.h"

DEFINE_COUNTED(act)

int main(int argc, char **argv)
{
	struct workload workload = workload_parse(argc, argv, MAX_COUNTS);

	for (unsigned i = 0; i < workload.n_counts; i++) {
		workload_pass_gate(workload.wait);
		call_act(workload.counts[i]);
		workload_pass_gate(workload.linger);
	}
	return EXIT_SUCCESS;
}
