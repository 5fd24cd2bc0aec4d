/* SPDX-License-Identifier: MIT */
/* Validates a request, and fills in what it leaves open. */
#pragma once

#include "spec.h"

/*
 * The target is NULL if the client named none. Trace rings of the default size shrink to fit the budget
 * together. A failure names the valid choices.
 */
int spec_resolve(const struct request *request, const struct task *target, const struct topology *topology,
		 uint64_t ring_budget, struct spec *ret, struct failure *failure);
