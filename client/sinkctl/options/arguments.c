/* SPDX-License-Identifier: MIT */
#include "arguments.h"

#include <getopt.h>

#include "flags.h"
#include "perf-flags.h"
#include "text.h"
#include "units.h"

#define OPERAND 1       /* what getopt returns for one */
#define LONG_FLAG 0x100 /* likewise */
#define SPELLING_MAX 64

struct command_line {
	struct options *options;
	enum syntax syntax;
	const char *subcommand;
	char letters[3 * (FLAGS_MAX + PERF_FLAGS_MAX)];
	struct option names[FLAGS_MAX + PERF_FLAGS_MAX];
	size_t n_names;
	char sample_shaper[SPELLING_MAX]; /* a flag with PERF_FLAG_SHAPES_SAMPLES, if one was given */
};

static bool is_optional(const struct flag *flag)
{
	return flag->value && flag->value[0] == '[';
}

static void declare(struct command_line *line, char letter, const char *name, int argument)
{
	if (*name)
		line->names[line->n_names++] = (struct option){name, argument, NULL, LONG_FLAG};
	if (letter)
		text_append(line->letters, sizeof(line->letters), "%c%.*s", letter, argument, "::");
}

static void build_tables(struct command_line *line)
{
	/* record's flags end at its command. Elsewhere they may follow the operand. */
	text_append(line->letters, sizeof(line->letters), "%c:", line->syntax == SYNTAX_RECORD ? '+' : '-');
	for (const struct flag *flag = flags; flag->name; flag++)
		if (flag->syntaxes & line->syntax)
			declare(line, flag->letter, flag->name,
				is_optional(flag) ? optional_argument
				: flag->value     ? required_argument
						  : no_argument);
	for (const struct perf_flag *flag = perf_flags; line->syntax == SYNTAX_RECORD && flag->name; flag++)
		declare(line, flag->letter, flag->name, flag->argument);
}

/* Abbreviations do not count: a flag of some later perf could pass for one of ours. */
static bool is_spelled(const char *spelling, char letter, const char *name)
{
	if (spelling[1] == '-')
		return *name && streq(spelling + 2, name);
	return spelling[1] == letter;
}

static int refuse_form(int code, const char *spelling, const char *value, struct failure *failure)
{
	if (code == ':')
		return fail(failure, -EINVAL, "%s needs a value%s%s", spelling, value ? ": " : "",
			    value ?: "");
	return code == '?' ? fail(failure, -EINVAL, "%s takes no value", spelling) : 0;
}

static int take_perf_flag(struct command_line *line, int code, const char spelling[static SPELLING_MAX],
			  struct failure *failure)
{
	for (const struct perf_flag *flag = perf_flags; line->syntax == SYNTAX_RECORD && flag->name; flag++) {
		if (!is_spelled(spelling, flag->letter, flag->name))
			continue;
		if (flag->effect == PERF_FLAG_UNSUPPORTED)
			return fail(failure, -EINVAL, "perf's option %s is not supported: %s", spelling,
				    flag->advice);
		if (flag->effect == PERF_FLAG_SHAPES_SAMPLES)
			memcpy(line->sample_shaper, spelling, SPELLING_MAX);
		return refuse_form(code, spelling, NULL, failure);
	}
	return fail(failure, -EINVAL, "%s has no option %s: see 'sinkctl %s --help'", line->subcommand,
		    spelling, line->subcommand);
}

static int take_flag(struct command_line *line, int code, const char *word, struct failure *failure)
{
	const struct flag *flag = flags;
	char spelling[SPELLING_MAX] = "";

	if (strncmp(word, "--", 2) == 0)
		text_append(spelling, sizeof(spelling), "%.*s", (int)MIN(strcspn(word, "="), SPELLING_MAX),
			    word);
	else
		text_append(spelling, sizeof(spelling), "-%c", code == '?' || code == ':' ? optopt : code);

	while (flag->name &&
	       !((flag->syntaxes & line->syntax) && is_spelled(spelling, flag->letter, flag->name)))
		flag++;
	if (!flag->name)
		return take_perf_flag(line, code, spelling, failure);

	int r = refuse_form(code, spelling, flag->value, failure);
	if (r < 0)
		return r;
	if (flag->parse)
		return flag->parse(line->options, optarg, failure);
	*(bool *)((char *)line->options + flag->offset) = true;
	return 0;
}

static int take_operand(struct command_line *line, const char *word, struct failure *failure)
{
	if (line->syntax == SYNTAX_ACQUIRE)
		return fail(
			failure, -EINVAL,
			"unexpected '%s': acquire traces what is running already, named by -p, -t, --unit, -G, -a or -C",
			word);
	if ((line->syntax & (SYNTAX_LISTING | SYNTAX_USAGE)) || line->options->operand)
		return fail(failure, -EINVAL, "unexpected '%s': see 'sinkctl %s --help'", word,
			    line->subcommand);
	line->options->operand = word;
	return 0;
}

static int check_target(const struct options *options, enum syntax syntax, struct failure *failure)
{
	int targets = (options->n_pids > 0) + (options->tid > 0) + (options->unit != NULL) +
		      (options->all_cpus || options->cgroup);

	if (targets > 1)
		return fail(failure, -EINVAL,
			    "a session has one target: choose among -p, -t, --unit, -G and -a");
	if (options->children && options->n_pids == 0)
		return fail(
			failure, -EINVAL,
			"--children goes with -p: a command, --unit and -G include all their children anyway");
	if (options->user_unit && !options->unit)
		return fail(failure, -EINVAL, "--user goes with --unit");
	if (targets == 0 && !options->cpus && !options->command)
		return fail(failure, -EINVAL,
			    "nothing to trace: give %s-p PID, -t TID, --unit UNIT, -G CGROUP, -a or -C CPUS",
			    syntax == SYNTAX_RECORD ? "a command, " : "");
	if (options_cpu_wide(options) && triggers_watch_functions(&options->triggers))

		return fail(failure, -EINVAL,
			    "of the triggers, only crash goes with -a or -C; name a process, --unit or -G");
	if (options->wait_children && (options->per_thread || options->tid > 0 || options_cpu_wide(options)))
		return fail(
			failure, -EINVAL,
			"--wait-children needs a target whose children are traced: a command, -p or --unit, without --per-thread");
	return 0;
}

/* Applies the flags that stand for something on every event. */
static int settle_events(const struct command_line *line, struct failure *failure)
{
	struct options *options = line->options;
	struct events *events = &options->events;

	if (options->all_levels.user && options->all_levels.kernel)
		return fail(failure, -EINVAL,
			    "give either --all-user or --all-kernel; for both, use -e cs_etm//uk");
	if (options->period > 0 && options->frequency > 0)
		return fail(failure, -EINVAL, "give either -c or -F: an event has a period or a frequency");
	if (*line->sample_shaper && events->n_samples > 0)
		return fail(
			failure, -EINVAL,
			"perf's option %s is not supported for samples of %s: leave it out, or take them with a perf record beside sinkctl",
			line->sample_shaper, events->samples[0].name);

	if (levels_given(options->all_levels))
		events->levels = options->all_levels;
	for (struct sample_event *sample = events->samples; sample < events->samples + events->n_samples;
	     sample++) {
		if (levels_given(options->all_levels))
			sample->levels = options->all_levels;
		if (sample->period == 0 && sample->frequency == 0) {
			sample->period = options->period;
			sample->frequency = options->frequency;
		}
	}
	return 0;
}

static int check_record(struct options *options, struct failure *failure)
{
	uint64_t usec, bytes;

	/* Without this check, '--wait 30s' would queue first, and then fail to run a program named 30s. */
	if (options->command && streq(options->command[-1], "--wait") &&
	    parse_duration(options->command[0], &usec) >= 0)
		return fail(failure, -EINVAL, "the time goes after '=', as in --wait=%s",
			    options->command[0]);
	if (options->command && streq(options->command[-1], "-S") &&
	    parse_size(options->command[0], &bytes) >= 0)
		return fail(failure, -EINVAL, "the size goes right after -S, as in -S%s",
			    options->command[0]);

	if (options->flight_size > 0 && !options->snapshots && options->triggers.count == 0)
		options->snapshots = options->snapshot_on_exit = true;

	if (options->share && (options->delay.given || options->control.kind != CONTROL_NONE ||
			       options->snapshots || options->triggers.count > 0))
		return fail(
			failure, -EINVAL,
			"--share does not go with -D, --control, -S, --flight or --trigger: a reader cannot control a session");
	return 0;
}

static int check_decoding(const struct options *options, struct failure *failure)
{
	if (options->last > 0 && (options->tree || options->percent_limit > 0))
		return fail(failure, -EINVAL, "--last does not go with --tree or --percent-limit");
	if (options->syntax == SYNTAX_EXPORT && options->format == FORMAT_UNSET)
		return fail(failure, -EINVAL, "export needs --format: " EXPORT_FORMATS);
	if (options->binary && options->format < FORMAT_LCOV)
		return fail(failure, -EINVAL, "--binary is for the formats lcov, autofdo and bolt");
	if (options->max_slices > 0 && options->format != FORMAT_TIMELINE)
		return fail(failure, -EINVAL, "--max-slices is for the format timeline");
	return 0;
}

static int check_options(const struct command_line *line, struct failure *failure)
{
	struct options *options = line->options;

	if (line->syntax & (SYNTAX_RECORD | SYNTAX_ACQUIRE)) {
		int r = check_target(options, line->syntax, failure);
		if (r >= 0)
			r = settle_events(line, failure);
		return r >= 0 && line->syntax == SYNTAX_RECORD ? check_record(options, failure) : r;
	}
	if (line->syntax & (SYNTAX_REPORT | SYNTAX_EXPORT))
		return check_decoding(options, failure);
	if (options->follow && !options_save_kept(options))
		return fail(failure, -EINVAL, "--follow goes with --kept, without a number");
	if ((line->syntax & (SYNTAX_LISTING | SYNTAX_USAGE)) || (options->operand && *options->operand))
		return 0;
	if (line->syntax == SYNTAX_CONVERT)
		return fail(failure, -EINVAL, "convert needs a file to read, or '-' for standard input");
	return fail(failure, -EINVAL, "%s needs a lease's id or name: 'sinkctl leases' lists them",
		    line->subcommand);
}

int options_parse(struct options *options, enum syntax syntax, int argc, char *const *argv,
		  struct failure *failure)
{
	struct command_line line = {.options = options, .syntax = syntax, .subcommand = argv[0]};
	struct failure later;
	int result = 0;

	memset(options, 0, sizeof(*options));
	options->syntax = syntax;
	build_tables(&line);

	/* Carry on past an error, so that a --summary after it is still honoured. The first is reported. */
	optind = 0;
	for (;;) {
		struct failure *report = result < 0 ? &later : failure;
		const char *word = argv[MAX(optind, 1)];

		int code = getopt_long(argc, argv, line.letters, line.names, NULL);
		if (code < 0)
			break;

		int r = code == OPERAND ? take_operand(&line, optarg, report)
					: take_flag(&line, code, word, report);
		result = result < 0 ? result : r;
	}

	if (options->summary && streq(options->summary, options->output ? options->output : "perf.data")) {
		options->summary = NULL;
		return fail(failure, -EINVAL,
			    "the summary would overwrite the trace: give --summary another file");
	}
	if (syntax == SYNTAX_RECORD && optind < argc)
		options->command = argv + optind;
	for (int i = optind; syntax != SYNTAX_RECORD && result >= 0 && i < argc; i++)
		result = take_operand(&line, argv[i], failure);
	return result < 0 || options->help ? result : check_options(&line, failure);
}

void options_print_help(enum syntax syntax, FILE *file)
{
	for (const struct flag *flag = flags; flag->name; flag++) {
		char spelling[SPELLING_MAX] = "";

		if (!(flag->syntaxes & syntax))
			continue;
		if (flag->letter)
			text_append(spelling, sizeof(spelling), "-%c, --%s", flag->letter, flag->name);
		else
			text_append(spelling, sizeof(spelling), "    --%s", flag->name);
		if (is_optional(flag))
			text_append(spelling, sizeof(spelling), "[=%s", flag->value + 1);
		else if (flag->value)
			text_append(spelling, sizeof(spelling), " %s", flag->value);
		(void)fprintf(file, "  %-23s %s\n", spelling, flag->help);
	}
}
