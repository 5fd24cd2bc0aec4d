/* SPDX-License-Identifier: MIT */
/* Scope cleanup. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "macro.h"

#define _cleanup_(function) __attribute__((cleanup(function)))

/* Defines FUNCTIONp, for use with _cleanup_, from a destructor. */
#define DEFINE_CLEANUP(type, function)                           \
	static inline void function##p(__typeof__(type) *object) \
	{                                                        \
		if (*object)                                     \
			(void)function(*object);                 \
	}

/* Move ownership out of a variable. */
#define TAKE_PTR(variable)                                \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		(void)close(take_fd(fd));
}

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)
#define _cleanup_fclose_ _cleanup_(fclosep)
#define _cleanup_closedir_ _cleanup_(closedirp)
