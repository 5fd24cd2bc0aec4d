/* SPDX-License-Identifier: MIT */
/* Finds the file behind a mapping, which may have been deleted, or be in a container or a memfd. */
#pragma once

#include "build-id.h"
#include "parse.h"

/*
 * Opens the file that has this build-id. Unless pid is 0, it also looks through that process. -ESTALE if the
 * path now names another file.
 */
int locate_binary(const char *path, struct build_id id, uint32_t pid);

/*
 * The kernel gives no build-id for the vdso, for one of over 20 bytes, or for a note that is not in memory.
 * This fills in those that it can among the frame's records, and returns whether there were any. Files are
 * opened only for a local stream.
 */
bool identify_mappings(const struct sinkd_frame *frame, const struct host *host, bool local);
