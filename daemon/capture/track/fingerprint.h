/* SPDX-License-Identifier: MIT */
/* Enough of a chunk to know it again, should the driver deliver it twice. */
#pragma once

#include "record.h"

#define FINGERPRINT_BYTES 1024U

struct fingerprint {
	uint64_t size;
	bool truncated;
	uint8_t head[FINGERPRINT_BYTES];
	uint8_t tail[FINGERPRINT_BYTES]; /* ends at the array's end */
};

struct fingerprint fingerprint_take(const struct span *chunk, bool truncated);
bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b);
