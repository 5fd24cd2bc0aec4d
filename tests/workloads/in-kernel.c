/* Makes the system call getppid, which is __arm64_sys_getppid() in the kernel. */
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static void call_getppid(long count)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
}

int main(int argc, char **argv)
{
	return workload_main(argc, argv, call_getppid);
}
