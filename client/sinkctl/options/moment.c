/* SPDX-License-Identifier: MIT */
#include "moment.h"

#include <stdio.h>
#include <time.h>

#include "clock.h"
#include "units.h"

#define AGE_TEXT_MAX 64
#define AGO " ago"

/* "2h", or as journalctl spells it, "-2h" or "2h ago". */
static bool parse_age(const char *text, uint64_t *ret_usec)
{
	char copy[AGE_TEXT_MAX];

	if (snprintf(copy, sizeof(copy), "%s", text + (*text == '-')) >= AGE_TEXT_MAX)
		return false;

	char *suffix = strstr(copy, AGO);
	if (suffix && streq(suffix, AGO))
		*suffix = '\0';
	return parse_duration(copy, ret_usec) >= 0;
}

static bool parse_local_time(const char *text, const struct tm *midnight, struct tm *ret)
{
	static const char *const formats[] = {"%F", "%F %R", "%F %T", "%FT%T", "%R", "%T"};

	*ret = *midnight;
	if (streq(text, "yesterday"))
		ret->tm_mday--;
	if (streq(text, "yesterday") || streq(text, "today"))
		return true;

	FOREACH_ELEMENT(format, formats) {
		*ret = *midnight;
		const char *end = strptime(text, *format, ret);
		struct tm normalised = *ret;

		/* strptime accepts 30 February, which timegm moves into March. */
		if (end && *end == '\0' && (timegm(&normalised), normalised.tm_mon == ret->tm_mon))
			return true;
	}
	return false;
}

int moment_parse(const char *text, uint64_t now_usec, uint64_t *ret_usec, struct failure *failure)
{
	time_t now = (time_t)(now_usec / USEC_PER_SEC);
	struct tm today = {0}, local;
	uint64_t usec;

	(void)localtime_r(&now, &today);
	struct tm midnight = {
		.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday, .tm_isdst = -1};

	if (*text == '@' && parse_duration(text + 1, &usec) >= 0 && usec != USEC_INFINITY) {
		*ret_usec = usec;
	} else if (parse_age(text, &usec)) {
		*ret_usec = now_usec - MIN(now_usec, usec);
	} else if (parse_local_time(text, &midnight, &local)) {
		time_t seconds = mktime(&local);

		*ret_usec = seconds > 0 ? (uint64_t)seconds * USEC_PER_SEC : 0;
	} else {
		return fail(
			failure, -EINVAL,
			"--since takes an age such as 7d, a date such as 2026-01-31 or '2026-01-31 14:00', today or yesterday, not '%s'",
			text);
	}
	return 0;
}
