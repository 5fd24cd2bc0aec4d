/* Calls routine() as the options say, then crashes in fall_over(). */
#include "workload.h"

DEFINE_COUNTED(routine)

/* perf shows branches, so a function that crashed before its first one would not appear. */
__attribute__((noinline)) static void fall_over(void)
{
	for (volatile int steps = 3; steps > 0; steps--)
		continue;
	__builtin_trap();
}

int main(int argc, char **argv)
{
	(void)workload_main(argc, argv, call_routine);
	fall_over();
}
