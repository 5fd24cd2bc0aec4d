#include "workload.h"

DEFINE_COUNTED(in_other_library)

void library_calls(long count)
{
	call_in_other_library(count);
}
