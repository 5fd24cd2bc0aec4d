/* SPDX-License-Identifier: MIT */
#include "quota.h"

#include <assert.h>
#include <sys/queue.h>

/* It lasts as long as its charges. */
struct account {
	LIST_ENTRY(account) link;
	uid_t uid;
	size_t n_charges;
	uint64_t used[RESOURCES];
};

struct quotas {
	LIST_HEAD(, account) accounts;
};

int quotas_new(struct quotas **ret)
{
	*ret = calloc(1, sizeof(**ret));
	return *ret ? 0 : -ENOMEM;
}

struct quotas *quotas_free(struct quotas *quotas)
{
	assert(!quotas || quotas_are_unused(quotas));
	free(quotas);
	return NULL;
}

static struct account *find_account(const struct quotas *quotas, uid_t uid)
{
	struct account *account;

	LIST_FOREACH(account, &quotas->accounts, link)
		if (account->uid == uid)
			break;
	return account;
}

int quotas_charge(struct quotas *quotas, uid_t uid, enum resource resource, uint64_t amount, uint64_t limit,
		  struct charge *ret)
{
	struct account *account = find_account(quotas, uid);
	uint64_t total;

	if (__builtin_add_overflow(account ? account->used[resource] : 0, amount, &total) || total > limit)
		return -EDQUOT;
	if (!account) {
		account = calloc(1, sizeof(*account));
		if (!account)
			return -ENOMEM;
		account->uid = uid;
		LIST_INSERT_HEAD(&quotas->accounts, account, link);
	}
	account->used[resource] = total;
	account->n_charges++;
	*ret = (struct charge){account, resource, amount};
	return 0;
}

uint64_t quotas_usage(const struct quotas *quotas, uid_t uid, enum resource resource)
{
	const struct account *account = find_account(quotas, uid);

	return account ? account->used[resource] : 0;
}

bool quotas_are_unused(const struct quotas *quotas)
{
	return LIST_EMPTY(&quotas->accounts);
}

void charge_shrink(struct charge *charge, uint64_t amount)
{
	if (!charge->account || amount >= charge->amount)
		return;
	charge->account->used[charge->resource] -= charge->amount - amount;
	charge->amount = amount;
}

void charge_refund(struct charge *charge)
{
	struct account *account = charge->account;

	charge_shrink(charge, 0);
	*charge = (struct charge){0};
	if (account && --account->n_charges == 0) {
		LIST_REMOVE(account, link);
		free(account);
	}
}
