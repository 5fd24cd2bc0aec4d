/* SPDX-License-Identifier: MIT */
/* Calls that must wait for a lease's worker. Each lease takes its operations in order, each to its end. */
#pragma once

#include "lease.h"

enum operation_kind {
	OPERATION_AWAIT_GRANT, /* done when granted, or when the wait is for someone else */
	OPERATION_START,
	OPERATION_STOP,
	OPERATION_FLUSH,
	OPERATION_AWAIT_END,
};

/* Embedded in whatever asks. */
struct operation {
	enum operation_kind kind;
	void (*done)(struct operation *operation, struct lease *lease, const struct failure *failure_or_null);

	TAILQ_ENTRY(operation) link;
	struct lease *lease;
	bool begun;
};

/* `done` is called later, exactly once, unless the operation is withdrawn. */
void operation_enqueue(struct operation *operation, struct lease *lease);
void operation_withdraw(struct operation *operation);

/* Takes as many of the lease's operations as it is ready for. */
void operations_run(struct lease *lease);
