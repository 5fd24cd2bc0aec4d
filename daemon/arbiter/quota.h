/* SPDX-License-Identifier: MIT */
/* What each uid uses. Every use is a charge, which its holder's destructor refunds. */
#pragma once

#include <sys/types.h>

#include "macro.h"

struct ledger;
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

int ledger_new(struct ledger **ret);
struct ledger *ledger_free(struct ledger *ledger);

/* -EDQUOT if the uid's total would pass the limit. */
int ledger_charge(struct ledger *ledger, uid_t uid, enum resource resource, uint64_t amount, uint64_t limit,
		  struct charge *ret);
uint64_t ledger_usage(const struct ledger *ledger, uid_t uid, enum resource resource);
bool ledger_is_empty(const struct ledger *ledger);

/* Refunds whatever is above this amount. */
void charge_shrink(struct charge *charge, uint64_t amount);
void charge_refund(struct charge *charge);
