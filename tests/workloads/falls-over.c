/* Calls routine() as the options say, then crashes in fall_over(). */
#include "workload.h"

DEFINE_COUNTED(routine)

__attribute__((noinline)) static void fall_over(void)
{
	__builtin_trap();
}

int main(int argc, char **argv)
{
	(void)workload_main(argc, argv, call_routine);
	fall_over();
}
