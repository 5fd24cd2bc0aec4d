/* Calls with_jit() beside anonymous executable memory, such as a JIT compiler maps. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "workload.h"

DEFINE_COUNTED(with_jit)

int main(int argc, char **argv)
{
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return workload_main(argc, argv, call_with_jit);
}
