/* SPDX-License-Identifier: MIT */
#include "users.h"

#include <pwd.h>

#include "cleanup.h"
#include "text.h"

const char *user_name(uid_t uid, char buffer[static USER_NAME_MAX])
{
	_cleanup_fclose_ FILE *file = fopen("/etc/passwd", "re");

	for (const struct passwd *user; file && (user = fgetpwent(file));)
		if (user->pw_uid == uid)
			return text_escape(buffer, USER_NAME_MAX, user->pw_name);
	(void)snprintf(buffer, USER_NAME_MAX, "uid %u", uid);
	return buffer;
}
