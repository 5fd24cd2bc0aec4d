/* SPDX-License-Identifier: MIT */
/* What each uid uses. Every use is a charge, which its holder's destructor refunds. */
#pragma once

#include <sys/types.h>

#include "macro.h"

struct quotas;
struct account;

enum resource {
	RESOURCE_LEASES,
	RESOURCE_READERS,
	RESOURCE_MEMORY,
	RESOURCES,
};

/* Zeroed, it is an empty charge. */
struct charge {
	struct account *account;
	enum resource resource;
	uint64_t amount;
};

int quotas_new(struct quotas **ret);
struct quotas *quotas_free(struct quotas *quotas);

/* -EDQUOT if the uid's total would pass the limit. */
int quotas_charge(struct quotas *quotas, uid_t uid, enum resource resource, uint64_t amount, uint64_t limit,
		  struct charge *ret);
uint64_t quotas_usage(const struct quotas *quotas, uid_t uid, enum resource resource);
bool quotas_are_unused(const struct quotas *quotas);

/* Refunds whatever is above this amount. */
void charge_shrink(struct charge *charge, uint64_t amount);
void charge_refund(struct charge *charge);
