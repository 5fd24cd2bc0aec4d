/* SPDX-License-Identifier: MIT */
/* The journal: one structured entry for each grant, refusal and end. Standard error outside systemd. */
#pragma once

#include <syslog.h>

#include "lease.h"

#define USER_NAME_MAX 48

void audit_grant(const struct lease *lease);
void audit_end(const struct lease *lease);
void audit_refusal(const struct caller *caller, const char *method, const char *error_name,
		   const char *message);

/* Anything else that an admin should know. */
void audit_note(int priority, const char *format, ...) _printf_(2, 3);

/* From /etc/passwd alone, since a directory service could block us; otherwise "uid N". */
const char *user_name(uid_t uid, char buffer[static USER_NAME_MAX]);
