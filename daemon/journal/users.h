/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#define USER_NAME_MAX 48

/* From /etc/passwd alone, since a directory service could block us; otherwise "uid N". */
const char *user_name(uid_t uid, char buffer[static USER_NAME_MAX]);

/* Valid until the end of the enclosing block. */
#define USER_NAME(uid) user_name(uid, (char[USER_NAME_MAX]){0})
