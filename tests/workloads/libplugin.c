/* A library for dlopen. run_NAME(count) calls NAME(), after PADDING instructions that shift its code. */
#include "workload.h"

#define JOIN(prefix, name) JOIN_EXPANDED(prefix, name)
#define JOIN_EXPANDED(prefix, name) prefix##name

DEFINE_COUNTED(NAME)

void JOIN(run_, NAME)(long count)
{
	__asm__ volatile(".rept " PADDING "\nnop\n.endr");
	JOIN(call_, NAME)(count);
}
