/* SPDX-License-Identifier: MIT */
/* Whether an application fits its user's limits, and what it takes of them. */
#pragma once

#include "application.h"
#include "delivery.h"
#include "host.h"

/* What one lease counts for in its owner's quotas. */
struct charges {
	struct charge lease;
	struct charge rings;
	struct charge log;
};

struct delivery_setup admission_plan_log(const struct host *host, const struct application *application);

/* -EDQUOT if the application would pass a limit even if its user had no other lease. */
int admission_vet(const struct host *host, const struct application *application, struct failure *failure);

/* -EDQUOT if it passes one beside the user's other leases. On failure too, the charges must be refunded. */
int admission_charge(const struct host *host, const struct application *application, struct charges *ret,
		     struct failure *failure);

/* An ended lease goes on paying for what its log holds. */
void charges_keep_log(struct charges *charges, uint64_t log_memory);
void charges_refund(struct charges *charges);
