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

/* What a lease's end record tells the accounts. It is plain data. */
struct lease_usage {
	uint64_t held_usec;            /* from each grant until its worker had gone */
	uint64_t waited_usec;          /* the rest of the lease's life */
	char task_name[TASK_NAME_MAX]; /* of the target or its first process, as last seen; unescaped */
};

void audit_grant(struct audit_lease lease);
void audit_end(struct audit_lease lease, const struct lease_usage *usage, enum sinkd_reason reason,
	       const char *message, uint64_t bytes, enum sinkd_completeness completeness);
void audit_refusal(uid_t uid, const char *method, const char *error_name, const char *message);

/* Anything else that an admin should know. */
void audit_note(int priority, const char *format, ...) _printf_(2, 3);
