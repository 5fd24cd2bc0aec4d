/* SPDX-License-Identifier: MIT */
/* Numbers, sizes and times as people write them. Parsers return -EINVAL or -ERANGE. */
#pragma once

#include "macro.h"

#define UNITS_TEXT_MAX 32

/* Decimal, or hexadecimal after 0x. */
int parse_u64(const char *text, uint64_t *ret);

/* "4096", "16M", "1.5 GiB", "64kb". Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *ret_bytes);

/* "30" (seconds), "250ms", "1.5h", "5 min", "1h 30m", or "infinity" for USEC_INFINITY. */
int parse_duration(const char *text, uint64_t *ret_usec);

const char *format_size(uint64_t bytes, char buffer[static UNITS_TEXT_MAX]);
const char *format_duration(uint64_t usec, char buffer[static UNITS_TEXT_MAX]);

/* Valid until the end of the enclosing block. */
#define SIZE_TEXT(bytes) format_size(bytes, (char[UNITS_TEXT_MAX]){0})
#define DURATION_TEXT(usec) format_duration(usec, (char[UNITS_TEXT_MAX]){0})
