/* SPDX-License-Identifier: MIT */
#include "units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "clock.h"

#define FRACTION_SCALE UINT64_C(1000000)

struct unit {
	uint64_t factor;
	const char *names[5]; /* the first is the one we print */
};

/* Largest first, ending in a factor of 0. */
static const struct unit size_units[] = {
	{1024 * GIB, {"TiB", "T", "TB"}}, {GIB, {"GiB", "G", "GB"}}, {MIB, {"MiB", "M", "MB"}},
	{KIB, {"KiB", "K", "KB"}},        {1, {"B", "bytes", ""}},   {0},
};

static const struct unit time_units[] = {
	{24 * USEC_PER_HOUR, {"d", "day", "days"}},
	{USEC_PER_HOUR, {"h", "hr", "hour", "hours"}},
	{USEC_PER_MINUTE, {"min", "m", "mins", "minute", "minutes"}},
	{USEC_PER_SEC, {"s", "sec", "second", "seconds", ""}},
	{USEC_PER_MSEC, {"ms", "msec"}},
	{1, {"us", "usec"}},
	{0},
};

int parse_u64(const char *text, uint64_t *ret)
{
	bool hex = strncasecmp(text, "0x", 2) == 0;
	char *end;

	if (!isdigit((unsigned char)*text))
		return -EINVAL;

	errno = 0;
	uint64_t value = strtoull(text, &end, hex ? 16 : 10);
	if (errno != 0)
		return -ERANGE;
	if (*end != '\0')
		return -EINVAL;
	*ret = value;
	return 0;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static uint64_t find_factor(const struct unit *units, const char *word, size_t length)
{
	for (; units->factor != 0; units++)
		FOREACH_ELEMENT(name, units->names)
			if (*name && strlen(*name) == length && strncasecmp(*name, word, length) == 0)
				return units->factor;
	return 0;
}

/* One number with its unit. Not strtod, whose decimal point depends on the locale. */
static int parse_quantity(const char **text, const struct unit *units, uint64_t *ret)
{
	const char *at = skip_blanks(*text);
	uint64_t whole = 0, fraction = 0;
	size_t length = 0;

	if (!isdigit((unsigned char)*at))
		return -EINVAL;
	for (; isdigit((unsigned char)*at); at++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *at - '0', &whole))
			return -ERANGE;
	if (*at == '.' && isdigit((unsigned char)at[1]))
		for (uint64_t weight = FRACTION_SCALE / 10; isdigit((unsigned char)*++at); weight /= 10)
			fraction += (uint64_t)(*at - '0') * weight;

	at = skip_blanks(at);
	while (isalpha((unsigned char)at[length]))
		length++;
	uint64_t factor = find_factor(units, at, length);
	if (factor == 0 || (length == 0 && *at != '\0'))
		return -EINVAL;

	if (__builtin_mul_overflow(whole, factor, ret) ||
	    __builtin_add_overflow(*ret, fraction * factor / FRACTION_SCALE, ret))
		return -ERANGE;
	*text = skip_blanks(at + length);
	return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes)
{
	uint64_t bytes;

	int r = parse_quantity(&text, size_units, &bytes);
	if (r < 0)
		return r;
	if (*text != '\0')
		return -EINVAL;
	*ret_bytes = bytes;
	return 0;
}

int parse_duration(const char *text, uint64_t *ret_usec)
{
	uint64_t total = 0;

	if (strcasecmp(text, "infinity") == 0) {
		*ret_usec = USEC_INFINITY;
		return 0;
	}
	do {
		uint64_t part;

		int r = parse_quantity(&text, time_units, &part);
		if (r < 0)
			return r;
		if (__builtin_add_overflow(total, part, &total))
			return -ERANGE;
	} while (*text != '\0');
	*ret_usec = total;
	return 0;
}

static const char *format_quantity(uint64_t value, const struct unit *unit, char *buffer)
{
	while (unit->factor > 1 && value < unit->factor)
		unit++;

	uint64_t whole = value / unit->factor, tenths = value % unit->factor * 10 / unit->factor;
	if (tenths > 0)
		(void)snprintf(buffer, UNITS_TEXT_MAX, "%" PRIu64 ".%c %s", whole, (char)('0' + tenths),
			       unit->names[0]);
	else
		(void)snprintf(buffer, UNITS_TEXT_MAX, "%" PRIu64 " %s", whole, unit->names[0]);
	return buffer;
}

const char *format_size(uint64_t bytes, char buffer[static UNITS_TEXT_MAX])
{
	return format_quantity(bytes, size_units, buffer);
}

const char *format_duration(uint64_t usec, char buffer[static UNITS_TEXT_MAX])
{
	if (usec == USEC_INFINITY)
		return "infinity";
	return usec == 0 ? "0 s" : format_quantity(usec, time_units, buffer);
}
