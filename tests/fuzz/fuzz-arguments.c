/* SPDX-License-Identifier: MIT */
/* sinkctl's command line, one argument a line, and with it the syntax of events, filters and --control. */
#include "fuzz.h"

#include "arguments.h"

#define ARGUMENTS_MAX 64
#define TERMINATED(array) (memchr(array, '\0', sizeof(array)) != NULL)

static void check_options(const struct options *options)
{
	const struct events *events = &options->events;

	require(events->n_sinks <= EVENT_SINKS_MAX && events->n_terms <= EVENT_TERMS_MAX &&
		events->n_samples <= EVENT_SAMPLES_MAX && options->filters.count <= FILTERS_MAX &&
		options->delay.n_toggles <= DELAY_TOGGLES_MAX);
	for (size_t i = 0; i < events->n_sinks; i++)
		require(TERMINATED(events->sinks[i]) && events->sinks[i][0] != '\0');
	for (size_t i = 0; i < events->n_terms; i++)
		require(TERMINATED(events->terms[i].name) && events->terms[i].name[0] != '\0');
	for (size_t i = 0; i < events->n_samples; i++)
		require(events->samples[i].name);
	for (const struct filter *filter = options->filters.items;
	     filter < options->filters.items + options->filters.count; filter++) {
		require(TERMINATED(filter->path) && TERMINATED(filter->start.symbol) &&
			TERMINATED(filter->extent.symbol));
		require(filter->kind == SINKD_FILTER_RANGE || !filter->has_extent);
	}
	for (size_t i = 1; i < options->delay.n_toggles; i++)
		require(options->delay.toggles_usec[i - 1] <= options->delay.toggles_usec[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum syntax syntaxes[] = {SYNTAX_RECORD,   SYNTAX_ACQUIRE, SYNTAX_ATTACH,
					       SYNTAX_SNAPSHOT, SYNTAX_CONVERT, SYNTAX_LEASE,
					       SYNTAX_LISTING,  SYNTAX_USAGE};
	_cleanup_free_ char *text = input_text(data, size);
	char *argv[ARGUMENTS_MAX + 1] = {0};
	static struct options options;
	struct failure failure = {0};
	int argc = 0;

	/* Each in an allocation of its own, so that ASan sees a read past its end. */
	for (char *rest = text, *line; argc < ARGUMENTS_MAX && (line = strsep(&rest, "\n"));)
		require(argv[argc++] = strdup(line));

	/* The first line is a digit that picks the subcommand. */
	enum syntax syntax = syntaxes[(uint8_t)(text[0] - '0') % ELEMENTSOF(syntaxes)];
	if (!is_refusal(options_parse(&options, syntax, argc, argv, &failure), &failure))
		check_options(&options);
	while (argc > 0)
		free(argv[--argc]);
	return 0;
}
