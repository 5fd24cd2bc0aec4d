/* usage: from-memfd PATH [ARG...]. Runs a copy of a program that exists only in memory. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int program = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	int copy = memfd_create("program", MFD_CLOEXEC);

	if (program >= 0 && copy >= 0 && sendfile(copy, program, NULL, INT_MAX) > 0)
		fexecve(copy, argv + 1, environ);
	err(EXIT_FAILURE, "cannot run the program");
}
