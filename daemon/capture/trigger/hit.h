/* SPDX-License-Identifier: MIT */
/* A sample from one of the triggers' events: a thread has met a breakpoint, or got a fatal signal. */
#pragma once

#include "record.h"

struct hit {
	struct sinkd_wire_sample_id sample;
	uint32_t signal; /* 0 at a breakpoint, and then the rest is set */
	uint64_t address;
	uint64_t link; /* x30: where the function that was called last returns to */
	uint64_t stack;
};

/* The record must be one that record_is_hit accepts. -EBADMSG if it is too short. */
int hit_parse(const struct record *record, const uint8_t *bytes, uint32_t signal_offset, struct hit *ret);
