/* SPDX-License-Identifier: MIT */
/*
 * A flight recorder's snapshot is often taken after the target has died, when a container's files are gone.
 */
#pragma once

#include <sinkd/sinkd.h>

/* If the lease is a running flight recorder, copies what its target has mapped into perf's build-id cache. */
void precache_binaries(struct sinkd_lease *lease, bool quietly);
