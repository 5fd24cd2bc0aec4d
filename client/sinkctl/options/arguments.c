/* SPDX-License-Identifier: MIT */
#include "arguments.h"

#include <getopt.h>

#include "flags.h"
#include "text.h"
#include "units.h"

#define OPERAND 1             /* what getopt returns for one */
#define FIRST_LONG_FLAG 0x100 /* plus the index in flags[] */
#define SPELLING_MAX 64

struct command_line {
	struct options *options;
	enum syntax syntax;
	const char *subcommand;
	char letters[3 * FLAGS_MAX];
	struct option names[FLAGS_MAX];
};

static bool is_optional(const struct flag *flag)
{
	return flag->value && flag->value[0] == '[';
}

static void build_tables(struct command_line *line)
{
	struct option *name = line->names;

	/* record's flags end at its command. Elsewhere they may follow the operand. */
	text_append(line->letters, sizeof(line->letters), "%c:", line->syntax == SYNTAX_RECORD ? '+' : '-');
	for (const struct flag *flag = flags; flag->name; flag++) {
		int colons = is_optional(flag) ? optional_argument
			     : flag->value     ? required_argument
					       : no_argument;

		if (!(flag->syntaxes & line->syntax))
			continue;
		*name++ = (struct option){flag->name, colons, NULL, FIRST_LONG_FLAG + (int)(flag - flags)};
		if (flag->letter)
			text_append(line->letters, sizeof(line->letters), "%c%.*s", flag->letter, colons,
				    "::");
	}
}

/* Abbreviations do not count: one of perf's flags could pass for one of ours. */
static const struct flag *find_flag(enum syntax syntax, const char *spelling)
{
	for (const struct flag *flag = flags; flag->name; flag++)
		if ((flag->syntaxes & syntax) &&
		    (spelling[1] == '-' ? streq(spelling + 2, flag->name) : spelling[1] == flag->letter))
			return flag;
	return NULL;
}

static int refuse_flag(const struct command_line *line, const char *spelling, struct failure *failure)
{
	const char *advice = line->syntax == SYNTAX_RECORD ? perf_flag_advice(spelling) : NULL;

	if (advice)
		return fail(failure, -EINVAL, "perf's option %s is not supported: %s", spelling, advice);
	return fail(failure, -EINVAL, "%s has no option %s: see 'sinkctl %s --help'", line->subcommand,
		    spelling, line->subcommand);
}

static int take_flag(struct command_line *line, int code, const char *word, struct failure *failure)
{
	bool refused = code == '?' || code == ':';
	char spelling[SPELLING_MAX] = "";

	if (strncmp(word, "--", 2) == 0)
		text_append(spelling, sizeof(spelling), "%.*s", (int)MIN(strcspn(word, "="), SPELLING_MAX),
			    word);
	else
		text_append(spelling, sizeof(spelling), "-%c", refused ? optopt : code);

	const struct flag *flag = find_flag(line->syntax, spelling);
	if (!flag)
		return refuse_flag(line, spelling, failure);
	if (code == ':')
		return fail(failure, -EINVAL, "%s needs a value: %s", spelling, flag->value);
	if (refused)
		return fail(failure, -EINVAL, "%s takes no value", spelling);

	if (flag->parse)
		return flag->parse(line->options, optarg, failure);
	if (flag->offset != FLAG_IGNORED)
		*(bool *)((char *)line->options + flag->offset) = true;
	return 0;
}

static int take_operand(struct command_line *line, const char *word, struct failure *failure)
{
	if (line->syntax == SYNTAX_ACQUIRE)
		return fail(
			failure, -EINVAL,
			"unexpected '%s': acquire traces what is running already, named by -p, -t, --unit, -a or -C",
			word);
	if (line->syntax == SYNTAX_LISTING || line->options->operand)
		return fail(failure, -EINVAL, "unexpected '%s': see 'sinkctl %s --help'", word,
			    line->subcommand);
	line->options->operand = word;
	return 0;
}

static int check_target(const struct options *options, enum syntax syntax, struct failure *failure)
{
	int targets = (options->pid > 0) + (options->tid > 0) + (options->unit != NULL) + options->all_cpus;

	if (targets > 1)
		return fail(failure, -EINVAL, "a session has one target: choose among -p, -t, --unit and -a");
	if (targets == 0 && !options->cpus && !options->command)
		return fail(failure, -EINVAL,
			    "nothing to trace: give %s-p PID, -t TID, --unit SERVICE, -a or -C CPUS",
			    syntax == SYNTAX_RECORD ? "a command, " : "");
	if (options->per_thread && options_cpu_wide(options))
		return fail(failure, -EINVAL,
			    "--per-thread does not go with -a or -C, which trace whole CPUs");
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

	if (options->flight_size > 0 && !options->snapshots)
		options->snapshots = options->snapshot_on_exit = true;

	if (options->share &&
	    (options->delay.given || options->control.kind != CONTROL_NONE || options->snapshots))
		return fail(
			failure, -EINVAL,
			"--share does not go with -D, --control, -S or --flight: a reader cannot control a session");
	return 0;
}

static int check_options(const struct command_line *line, struct failure *failure)
{
	struct options *options = line->options;

	if (line->syntax & (SYNTAX_RECORD | SYNTAX_ACQUIRE)) {
		int r = check_target(options, line->syntax, failure);

		return r >= 0 && line->syntax == SYNTAX_RECORD ? check_record(options, failure) : r;
	}
	if (line->syntax == SYNTAX_LISTING || (options->operand && *options->operand))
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
