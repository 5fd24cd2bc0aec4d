/* SPDX-License-Identifier: MIT */
#pragma once

#include "worker.h"

/* Appends the SEGMENT. The tracking events must be on already, so that no mapping falls between. */
int segment_put(struct worker *worker, struct failure *failure);
