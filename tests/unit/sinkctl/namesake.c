/* SPDX-License-Identifier: MIT */
/* A local function with the name of a global one in test-filter.c. */
static int namesake(int value)
{
	return value * 7 + 3;
}

int (*const local_namesake)(int) = namesake;
