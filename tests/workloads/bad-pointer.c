/* Calls routine() as the options say, then crashes by a call through a pointer to 0xdead0000. */
#include "workload.h"

DEFINE_COUNTED(routine)

static void (*volatile handler)(void) = (void (*)(void))0xdead0000;

__attribute__((noinline)) static void dispatch(void)
{
	handler();
}

int main(int argc, char **argv)
{
	(void)workload_main(argc, argv, call_routine);
	dispatch();
}
