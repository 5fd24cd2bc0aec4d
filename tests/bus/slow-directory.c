/* SPDX-License-Identifier: MIT */
/* Linked into the broker under test: a directory service that answers about one user only when it is let. */
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "cleanup.h"
#include "cue.h"

struct passwd *__real_getpwnam(const char *name);
struct passwd *__wrap_getpwnam(const char *name);

struct passwd *__wrap_getpwnam(const char *name)
{
	if (!streq(name, SLOW_USER))
		return __real_getpwnam(name);

	_cleanup_close_ int stage = open(getenv(STAGE_VARIABLE) ?: ".", O_PATH | O_CLOEXEC);
	_cleanup_close_ int gate = openat(stage, SLOW_USER, O_RDONLY | O_CLOEXEC);
	return read(gate, &(char){0}, 1) == 0 ? __real_getpwnam("root") : NULL;
}
