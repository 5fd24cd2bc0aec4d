/* Calls one function, which has the program's own name. */
#include "workload.h"

#define CALLER_OF(name) CALLER_OF_EXPANDED(name)
#define CALLER_OF_EXPANDED(name) call_##name

DEFINE_COUNTED(NAME)

int main(int argc, char **argv)
{
	return workload_main(argc, argv, CALLER_OF(NAME));
}
