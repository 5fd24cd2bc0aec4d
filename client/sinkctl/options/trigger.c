/* SPDX-License-Identifier: MIT */
#include "trigger.h"

#include "cleanup.h"
#include "clock.h"
#include "names.h"
#include "text.h"
#include "units.h"

#define SYNTAX "crash, call:SYMBOL[@FILE] or slow:SYMBOL[@FILE]:TIME"

/* A path may hold colons, so the time is what follows the last one. */
static int cut_limit(char *text, struct trigger *trigger, struct failure *failure)
{
	char *colon = strrchr(text, ':');

	if (!colon || parse_duration(colon + 1, &trigger->limit_usec) < 0 || trigger->limit_usec == 0 ||
	    trigger->limit_usec > USEC_PER_HOUR)
		return fail(failure, -EINVAL,
			    "the trigger '%.80s' must end in a time from 1us to 1h, as in slow:serve:50ms",
			    trigger->text);
	*colon = '\0';
	return 0;
}

static int parse_function(const char *text, struct trigger *trigger, struct failure *failure)
{
	int r = place_parse(&text, "trigger", &trigger->function, failure);
	if (r < 0 || *text == '\0')
		return r;
	if (*text != '@')
		return fail(failure, -EINVAL, "unexpected '%.40s' in a trigger: write " SYNTAX, text);
	if (text[1] == '\0' || strlen(text + 1) >= sizeof(trigger->path))
		return fail(failure, -EINVAL, "in a trigger, '@' takes a path of 1 to %d bytes",
			    PATH_MAX - 1);
	text_append(trigger->path, sizeof(trigger->path), "%s", text + 1);
	return 0;
}

int triggers_parse(struct triggers *triggers, const char *text, struct failure *failure)
{
	if (triggers->count == TRIGGERS_MAX)
		return fail(failure, -E2BIG, "there can be at most %d triggers", TRIGGERS_MAX);

	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;
	if (!copy)
		return fail_oom(failure);

	struct trigger *trigger = &triggers->items[triggers->count];
	*trigger = (struct trigger){.kind = trigger_kind_from_name(strsep(&rest, ":")), .text = text};
	if (trigger->kind == SINKD_TRIGGER_UNKNOWN || (trigger->kind == SINKD_TRIGGER_CRASH) != !rest)
		return fail(failure, -EINVAL, "--trigger takes " SYNTAX ", not '%.80s'", text);

	int r = rest && trigger->kind == SINKD_TRIGGER_SLOW ? cut_limit(rest, trigger, failure) : 0;
	if (r >= 0 && rest)
		r = parse_function(rest, trigger, failure);
	triggers->count += r >= 0;
	return r;
}

bool triggers_watch_functions(const struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->count; i++)
		if (triggers->items[i].kind != SINKD_TRIGGER_CRASH)
			return true;
	return false;
}
