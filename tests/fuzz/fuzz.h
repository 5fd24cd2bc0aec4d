/* SPDX-License-Identifier: MIT */
/* What the fuzzers share. Beyond not crashing, each checks what its parser promises. */
#pragma once

#include "cleanup.h"
#include "failure.h"
#include "text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                                            \
	do {                                                                                          \
		if (!(condition)) {                                                                   \
			(void)fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                      \
		}                                                                                     \
	} while (0)

/* The input up to its first NUL, to be freed. */
static inline char *input_text(const uint8_t *data, size_t size)
{
	char *text = strndup(size > 0 ? (const char *)data : "", size);

	require(text);
	return text;
}

/* Every refusal has words, and they are safe to print. */
static inline bool is_refusal(int result, const struct failure *failure)
{
	if (result < 0)
		require(failure->error == result && failure->message[0] != '\0' &&
			text_is_printable(failure->message));
	return result < 0;
}
