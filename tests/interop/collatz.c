/* A program for the profile-guided builds: hot branches, and a function that never runs. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static unsigned long next_term(unsigned long term)
{
	if (term % 2 == 0)
		return term / 2;
	return 3 * term + 1;
}

__attribute__((noinline)) static void complain(void)
{
	(void)fputs("usage: collatz LIMIT\n", stderr);
}

int main(int argc, char **argv)
{
	unsigned long steps = 0;

	if (argc != 2) {
		complain();
		return EXIT_FAILURE;
	}
	for (unsigned long start = strtoul(argv[1], NULL, 10); start > 0; start--)
		for (unsigned long term = start; term != 1; term = next_term(term))
			steps++;
	(void)printf("%lu\n", steps);
	return EXIT_SUCCESS;
}
