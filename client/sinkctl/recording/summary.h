/* SPDX-License-Identifier: MIT */
#pragma once

#include "outcome.h"
#include "remedy.h"

/* What was written, what is missing from it, and what to do about that. */
void summary_print(const struct outcome *outcome, const struct options *options,
		   const struct circumstances *circumstances);

/* Only why the lease ended, if that is worth a line. */
void summary_print_ending(const struct outcome *outcome, const struct options *options);
