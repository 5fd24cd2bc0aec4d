#include "workload.h"

DEFINE_COUNTED(in_library)

void library_calls(long count)
{
	call_in_library(count);
}
