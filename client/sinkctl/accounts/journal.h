/* SPDX-License-Identifier: MIT */
/* Reads sinkd's end records from the system journal. */
#pragma once

#include "ledger.h"
#include "message.h"

/* Adds the leases that ended at this time since the epoch, or later. */
int journal_read_ends(uint64_t since_usec, struct ledger *ledger, struct sinkd_error *error);
