/* SPDX-License-Identifier: MIT */
/* Gathers a struct host from this machine. What cannot be had is left empty. */
#pragma once

#include "parse.h"

bool segment_sees_kernel(const struct sinkd_segment *segment);
void host_gather(struct host *host, const struct sinkd_segment *segment);
/* Appends HOST and ORIGIN. */
void host_put_frames(const struct host *host, struct buffer *buffer);
