/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define _printf_(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))
#define _unused_ __attribute__((unused))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define FOREACH_ELEMENT(i, array) \
	for (__typeof__(&(array)[0]) i = (array); (i) < (array) + ELEMENTSOF(array); (i)++)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) / alignment * alignment;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* -errno, in a form that static analysis knows to be negative. */
static inline int negative_errno(void)
{
	int r = -errno;

	return r < 0 ? r : -EIO;
}

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
