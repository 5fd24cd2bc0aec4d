/* SPDX-License-Identifier: MIT */
#include "text.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_printable(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool layout = c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
		      (c >= 0x2066 && c <= 0x2069);
	/* sd-bus refuses noncharacters as it does surrogates. */
	bool invalid = (c >= 0xd800 && c <= 0xdfff) || (c >= 0xfdd0 && c <= 0xfdef) ||
		       (c & 0xfffe) == 0xfffe || c > 0x10ffff;

	return !control && !layout && !invalid;
}

/* The length of the printable character that starts the text, or 0. Independent of the locale. */
static size_t printable_length(const char *text)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;
	uint32_t c = bytes[0];

	if (c < 0x80)
		return is_printable(c) ? 1 : 0;
	if (c < 0xc0 || c >= 0xf8)
		return 0;

	size_t length = c >= 0xf0 ? 4 : c >= 0xe0 ? 3 : 2;
	c &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (bytes[i] & 0x3fU);
	}
	return c >= smallest[length] && is_printable(c) ? length : 0;
}

bool text_is_printable(const char *text)
{
	while (*text) {
		size_t length = printable_length(text);

		if (length == 0)
			return false;
		text += length;
	}
	return true;
}

const char *text_escape(char *buffer, size_t size, const char *text)
{
	size_t used = 0;

	while (*text) {
		size_t length = printable_length(text);
		size_t needed = length > 0 ? length : strlen("\\xNN");

		if (used + needed >= size)
			break;
		if (length > 0)
			memcpy(buffer + used, text, length);
		else
			(void)snprintf(buffer + used, size - used, "\\x%02x", (unsigned char)*text);
		used += needed;
		text += MAX(length, 1);
	}
	buffer[used] = '\0';
	return buffer;
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
	size_t used = strlen(buffer);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(buffer + used, size - used, format, arguments);
	va_end(arguments);
}

void text_append_item(char *buffer, size_t size, const char *item)
{
	text_append(buffer, size, "%s%s", *buffer ? ", " : "", item);
}
