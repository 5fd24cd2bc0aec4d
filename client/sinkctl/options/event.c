/* SPDX-License-Identifier: MIT */
#include "event.h"

#include <stdio.h>

#include "units.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* One event, cut out of the list in place. */
struct event_text {
	char *name;
	char *terms; /* NULL if there are none */
	char *modifiers;
	struct levels group_levels;
};

static int copy_name(char to[static EVENT_NAME_MAX], const char *name, const char *what,
		     struct failure *failure)
{
	size_t length = strlen(name);

	if (length == 0 || length >= EVENT_NAME_MAX || strspn(name, NAME_CHARACTERS) != length)
		return fail(failure, -EINVAL,
			    "'%.80s' is not a %s name: use 1 to %d letters, digits, '_', '-' or '.'", name,
			    what, EVENT_NAME_MAX - 1);
	memcpy(to, name, length + 1);
	return 0;
}

static int add_sink(struct events *events, const char *name, struct failure *failure)
{
	for (size_t i = 0; i < events->n_sinks; i++)
		if (streq(events->sinks[i], name))
			return 0;
	if (events->n_sinks == EVENT_SINKS_MAX)
		return fail(failure, -E2BIG, "at most %d sinks can be named", EVENT_SINKS_MAX);

	int r = copy_name(events->sinks[events->n_sinks], name, "sink", failure);
	if (r < 0)
		return r;
	events->n_sinks++;
	return 0;
}

/* A term without a value is 1, as in perf. */
static int parse_term(char *text, struct term *ret, struct failure *failure)
{
	const char *name = strsep(&text, "=");

	ret->value = 1;
	if (text && parse_u64(text, &ret->value) < 0)
		return fail(failure, -EINVAL, "the term '%s' needs a number, not '%s'", name, text);
	return copy_name(ret->name, name, "term", failure);
}

static int add_term(struct events *events, char *text, struct failure *failure)
{
	struct term term;
	size_t i = 0;

	int r = parse_term(text, &term, failure);
	if (r < 0)
		return r;

	while (i < events->n_terms && !streq(events->terms[i].name, term.name))
		i++;
	if (i == EVENT_TERMS_MAX)
		return fail(failure, -E2BIG, "cs_etm takes at most %d terms", EVENT_TERMS_MAX);
	events->terms[i] = term;
	events->n_terms = MAX(events->n_terms, i + 1);
	return 0;
}

/* Adds to the levels. */
static int parse_levels(const char *modifiers, struct levels *levels, struct failure *failure)
{
	if (modifiers[strspn(modifiers, "uk")] != '\0')
		return fail(failure, -EINVAL, "'%s' is not an event modifier here: use u, k or uk",
			    modifiers);
	levels->user |= strchr(modifiers, 'u') != NULL;
	levels->kernel |= strchr(modifiers, 'k') != NULL;
	return 0;
}

static int add_trace(struct events *events, struct event_text *event, struct failure *failure)
{
	if (events->has_trace)
		return fail(failure, -EINVAL, "cs_etm is named twice: a CPU has one tracer");
	events->has_trace = true;
	events->levels = event->group_levels;

	while (event->terms) {
		char *item = strsep(&event->terms, ",");

		int r = *item == '@' ? add_sink(events, item + 1, failure) : add_term(events, item, failure);
		if (r < 0)
			return r;
	}
	return parse_levels(event->modifiers, &events->levels, failure);
}

static const char *sample_name(const char *name)
{
	if (streq(name, "cpu-clock"))
		return "cpu-clock";
	if (streq(name, "page-faults") || streq(name, "faults"))
		return "page-faults";
	if (streq(name, "cycles") || streq(name, "cpu-cycles"))
		return "cycles";
	return NULL;
}

static int set_sample_rate(struct sample_event *sample, char *text, struct failure *failure)
{
	struct term term;

	int r = parse_term(text, &term, failure);
	if (r < 0)
		return r;

	bool is_period = streq(term.name, "period");
	if (!is_period && !streq(term.name, "freq"))
		return fail(failure, -EINVAL, "%s has no term '%s': use period=N or freq=HZ", sample->name,
			    term.name);
	if (term.value == 0 || sample->period > 0 || sample->frequency > 0)
		return fail(failure, -EINVAL, "%s takes one period or one freq, above 0", sample->name);
	*(is_period ? &sample->period : &sample->frequency) = term.value;
	return 0;
}

static int add_sample(struct events *events, struct event_text *event, struct failure *failure)
{
	struct sample_event sample = {.name = sample_name(event->name), .levels = event->group_levels};

	if (!sample.name)
		return fail(failure, -EINVAL,
			    "unknown event '%s': the choices are cs_etm, cpu-clock, page-faults and cycles",
			    event->name);
	/* There are as many slots as names, so this also bounds the count. */
	for (size_t i = 0; i < events->n_samples; i++)
		if (streq(events->samples[i].name, sample.name))
			return fail(failure, -EINVAL, "%s is named twice", sample.name);

	int r = parse_levels(event->modifiers, &sample.levels, failure);
	while (r >= 0 && event->terms)
		r = set_sample_rate(&sample, strsep(&event->terms, ","), failure);
	if (r < 0)
		return r;
	events->samples[events->n_samples++] = sample;
	return 0;
}

/* NAME, NAME:MODIFIERS or NAME/TERMS/MODIFIERS. Leaves the list at the next event, or NULL. */
static int cut_event(char **list, struct event_text *ret, struct failure *failure)
{
	char *name = *list, *end = name + strcspn(name, "/:,"), *terms = NULL;
	char separator = *end;

	*list = end;
	if (separator == '/' || separator == ':')
		*(*list)++ = '\0';
	if (separator == '/') {
		terms = strsep(list, "/");
		if (!*list)
			return fail(failure, -EINVAL, "the terms of %s lack their closing '/', as in %s/%s/u",
				    name, name, terms);
		if (**list == ':')
			(*list)++;
	}
	ret->name = name;
	ret->terms = terms && *terms ? terms : NULL;
	ret->modifiers = strsep(list, ",");
	return 0;
}

static int copy_text(char to[static EVENT_TEXT_MAX], const char *text, struct failure *failure)
{
	size_t length = strnlen(text, EVENT_TEXT_MAX);

	if (length == EVENT_TEXT_MAX)
		return fail(failure, -E2BIG, "a list of events or sinks may be at most %d bytes long",
			    EVENT_TEXT_MAX - 1);
	memcpy(to, text, length + 1);
	return 0;
}

/* Adds one event, and leaves the list at the next, or NULL. */
static int add_event(struct events *events, char **list, struct levels group_levels, struct failure *failure)
{
	struct event_text event = {.group_levels = group_levels};

	int r = cut_event(list, &event, failure);
	if (r < 0)
		return r;
	/* perf's dummy event carries the side-band records, which every recording has. */
	if (streq(event.name, "dummy"))
		return 0;
	return streq(event.name, "cs_etm") ? add_trace(events, &event, failure)
					   : add_sample(events, &event, failure);
}

/* {EVENT,...} or {EVENT,...}:MODIFIERS. A session's events always run together, so the braces add nothing. */
static int add_group(struct events *events, char **list, struct failure *failure)
{
	struct levels levels = {0};
	char *members = strsep(list, "}") + 1;

	if (!*list || strchr(members, '{'))
		return fail(failure, -EINVAL, "a group of events lacks its closing '}'");

	const char *modifiers = strsep(list, ",");
	int r = parse_levels(modifiers + (*modifiers == ':'), &levels, failure);
	while (r >= 0 && members)
		r = add_event(events, &members, levels, failure);
	return r;
}

int events_parse(struct events *events, const char *text, struct failure *failure)
{
	char copy[EVENT_TEXT_MAX], *list = copy;

	int r = copy_text(copy, text, failure);
	while (r >= 0 && list)
		r = *list == '{' ? add_group(events, &list, failure)
				 : add_event(events, &list, (struct levels){0}, failure);
	return r;
}

int events_add_sinks(struct events *events, const char *list, struct failure *failure)
{
	char copy[EVENT_TEXT_MAX], *rest = copy;

	int r = copy_text(copy, list, failure);
	while (r >= 0 && rest)
		r = add_sink(events, strsep(&rest, ","), failure);
	return r;
}
