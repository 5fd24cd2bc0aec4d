/* SPDX-License-Identifier: MIT */
/* Keeps users' text from becoming terminal commands, journal fields or invalid UTF-8. */
#pragma once

#include "macro.h"

/* Valid UTF-8 with no control, line-separating or direction-changing character. */
bool text_is_printable(const char *text);

/* Copies text, writing each unprintable byte as \xNN. Cuts between characters. Returns the buffer. */
const char *text_escape(char *buffer, size_t size, const char *text);

/* Appends to the string in the buffer, as far as it fits. */
void text_append(char *buffer, size_t size, const char *format, ...) _printf_(3, 4);

/* Appends one item of a comma-separated list. */
void text_append_item(char *buffer, size_t size, const char *item);
