/* SPDX-License-Identifier: MIT */
/* The journal: one structured entry for each grant, refusal and end. Standard error outside systemd. */
#pragma once

#include <syslog.h>

#include "spec.h"

/* All borrowed. */
struct audit_lease {
	uint64_t id;
	uid_t uid;
	const char *name;
	const struct spec *spec;
	const struct topology *topology;
};

void audit_grant(struct audit_lease lease);
void audit_end(struct audit_lease lease, enum sinkd_reason reason, const char *message, uint64_t bytes,
	       enum sinkd_completeness completeness);
void audit_refusal(uid_t uid, const char *method, const char *error_name, const char *message);

/* Anything else that an admin should know. */
void audit_note(int priority, const char *format, ...) _printf_(2, 3);
