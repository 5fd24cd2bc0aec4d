/* Leaves functions in every way but a plain return. Each twist runs COUNT times, and calls landed() from
 * its own frame afterwards, so that a decoder with a wrong stack puts that call in the wrong place. */
#include <dlfcn.h>
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define KEPT __attribute__((noinline))

enum {
	RECURSION_DEPTH = 5,
};

static volatile long sum;
static jmp_buf way_out;
static sigjmp_buf way_out_of_handler;

KEPT static void landed(void)
{
	sum++;
}

KEPT static void tail_last(void)
{
	sum += 2;
}

static void (*volatile tail_pointer)(void) = tail_last;

KEPT static void tail_middle(void)
{
	tail_pointer();
}

KEPT static void tail_first(void)
{
	tail_middle();
}

KEPT static void twist_tail_calls(void)
{
	tail_first();
	landed();
	sum++;
}

KEPT static void twist_plt(void)
{
	library_calls(1);
	landed();
	sum++;
}

KEPT static void on_signal(int number)
{
	sum += number;
	if (number == SIGUSR2)
		siglongjmp(way_out_of_handler, 1);
}

KEPT static void twist_signal(void)
{
	(void)raise(SIGUSR1);
	landed();
	sum++;
}

KEPT static void twist_siglongjmp(void)
{
	if (sigsetjmp(way_out_of_handler, true) == 0)
		(void)raise(SIGUSR2);
	landed();
	sum++;
}

/* The jump goes to the outermost of several frames of one function. */
KEPT static void twist_longjmp(int depth)
{
	if (depth == RECURSION_DEPTH)
		longjmp(way_out, 1);
	if (depth > 0 || setjmp(way_out) == 0)
		twist_longjmp(depth + 1);
	landed();
	sum++;
}

/* Generated code, which no file holds, calls back into this program. */
KEPT static void twist_jit(void)
{
	static const uint32_t code[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0xd63f0000, /* blr x0 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0xd65f03c0, /* ret */
	};
	static char *page;

	if (!page) {
		page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (page == MAP_FAILED)
			err(EXIT_FAILURE, "mmap");
		memcpy(page, code, sizeof(code));
		__builtin___clear_cache(page, page + sizeof(code));
	}
	((void (*)(void (*)(void)))page)(tail_last);
	landed();
	sum++;
}

/* The libraries have the same size, so the second gets the address of the first. */
KEPT static void twist_dlclose(const char *library, const char *function, long count)
{
	void *handle = dlopen(library, RTLD_NOW);
	calls_fn *calls = handle ? (calls_fn *)dlsym(handle, function) : NULL;

	if (!calls)
		errx(EXIT_FAILURE, "%s", dlerror());
	calls(count);
	(void)dlclose(handle);
}

KEPT static void twist_fork_and_exec(char *count)
{
	pid_t child = fork();

	if (child == 0) {
		landed();
		(void)execlp("alpha", "alpha", count, NULL);
		_exit(EXIT_FAILURE);
	}
	(void)waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	long count = workload_parse(argc, argv, 1).counts[0];

	(void)signal(SIGUSR1, on_signal);
	(void)signal(SIGUSR2, on_signal);
	for (long i = 0; i < count; i++) {
		twist_tail_calls();
		twist_plt();
		twist_signal();
		twist_siglongjmp();
		twist_longjmp(0);
		twist_jit();
	}
	twist_dlclose("libfirst.so", "run_first", count);
	twist_dlclose("libsecond.so", "run_second", 2 * count);
	twist_fork_and_exec(argv[argc - 1]);
	return EXIT_SUCCESS;
}
