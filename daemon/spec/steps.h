/* SPDX-License-Identifier: MIT */
/* Private to this folder: the steps of spec_resolve, in order. Each reads what the earlier ones wrote. */
#pragma once

#include "spec.h"

/* Room for the valid choices in a message. */
#define CHOICES_MAX 640

int resolve_routes(const struct request *request, const struct task *target, const struct topology *topology,
		   struct spec *spec, struct failure *failure);
int resolve_terms(const struct request *request, const struct topology *topology, struct spec *spec,
		  struct failure *failure);
int resolve_filters(const struct request *request, const struct topology *topology, struct spec *spec,
		    struct failure *failure);
int resolve_samples(const struct request *request, struct spec *spec, struct failure *failure);
int resolve_sizes(const struct request *request, const struct topology *topology, uint64_t ring_budget,
		  struct spec *spec, struct failure *failure);
int resolve_triggers(const struct request *request, struct spec *spec, struct failure *failure);

/* The index of a name in a table. Otherwise -EINVAL, and a failure that lists the table. */
int resolve_name(const char *what, const char *name, const char *const *names, size_t n_names,
		 struct failure *failure);

static inline bool choice_or(enum choice choice, bool fallback)
{
	return choice == CHOICE_UNSET ? fallback : choice == CHOICE_YES;
}
