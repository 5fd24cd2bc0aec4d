/* SPDX-License-Identifier: MIT */
/* An errno with words for a person: the cause, and the fix. */
#pragma once

#include "macro.h"

#define FAILURE_MESSAGE_MAX 1024

/*
 * The daemon's errnos become bus errors: EINVAL InvalidArgs, EOPNOTSUPP NotSupported, EBUSY Busy,
 * ENODEV NoHardware, EALREADY WrongState, EPERM AccessDenied, EDQUOT LimitsExceeded, EEXIST FileExists,
 * ESRCH UnixProcessIdUnknown, ENOKEY InteractiveAuthorizationRequired, and any other one Failed.
 */
struct failure {
	int error; /* negative errno, or 0 */
	char message[FAILURE_MESSAGE_MAX];
};

/* The message is cut to fit and made printable, so it may quote a user's text. %m stands for the error. */
void failure_set(struct failure *failure, int error, const char *format, ...) _printf_(3, 4);

/* Fills in the failure and yields the error, which is a negative errno. */
#define fail(failure, error, ...)                          \
	({                                                 \
		int error_ = (error);                      \
		failure_set(failure, error_, __VA_ARGS__); \
		error_;                                    \
	})

#define fail_oom(failure) fail(failure, -ENOMEM, "out of memory")
