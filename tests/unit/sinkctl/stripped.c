/* SPDX-License-Identifier: MIT */
/* A library for test-filter, which the build strips in several ways. */
int chosen(int value);

__attribute__((noinline)) static int chosen_generic(int value)
{
	return value * 3;
}

__attribute__((used)) static int (*choose(void))(int)
{
	return chosen_generic;
}

int chosen(int value) __attribute__((ifunc("choose"), visibility("default")));
