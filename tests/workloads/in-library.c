/* Calls in_library(), in a shared library. */
#include "workload.h"

int main(int argc, char **argv)
{
	return workload_main(argc, argv, library_calls);
}
