/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <locale.h>

#include "arguments.h"
#include "commands/commands.h"
#include "run.h"

struct subcommand {
	const char *name;
	enum syntax syntax;
	union {
		int (*run)(const struct options *options); /* NULL if sinkctl-decode has the command */
		lease_method *method;                      /* with SYNTAX_LEASE */
	};
	const char *operands;
	const char *purpose;
};

static const struct subcommand subcommands[] = {
	{"record",
	 SYNTAX_RECORD,
	 {command_record},
	 " [-p PIDS | -t TID | --unit UNIT | -G CGROUP | -a | -C CPUS] [[--] COMMAND...]",
	 "Trace a command, processes, a service or whole CPUs into a perf.data"},
	{"acquire",
	 SYNTAX_ACQUIRE,
	 {command_acquire},
	 " -p PIDS | -t TID | --unit UNIT | -G CGROUP | -a | -C CPUS",
	 "Begin a session that outlives sinkctl, and print its lease's id"},
	{"attach",
	 SYNTAX_ATTACH,
	 {command_attach},
	 " LEASE",
	 "Save a session's trace, until it ends or Ctrl-C"},
	{"snapshot",
	 SYNTAX_SNAPSHOT,
	 {command_attach},
	 " LEASE",
	 "Save what a session holds now; it carries on"},
	{"convert",
	 SYNTAX_CONVERT,
	 {command_convert},
	 " FILE|-",
	 "Make a perf.data from a stream, or from a recording that was cut short"},
	{"report",
	 SYNTAX_REPORT,
	 {NULL},
	 " [FILE|-]",
	 "List a recording's functions, its call tree or its last branches"},
	{"export",
	 SYNTAX_EXPORT,
	 {NULL},
	 " --format FORMAT [FILE|-]",
	 "Make a flame graph, a timeline, coverage or a compiler's profile"},
	{"start", SYNTAX_LEASE, {.method = sinkd_lease_start_async}, " LEASE", "Turn a session's tracing on"},
	{"stop",
	 SYNTAX_LEASE,
	 {.method = sinkd_lease_stop_async},
	 " LEASE",
	 "Turn a session's tracing off, and keep its sinks"},
	{"renew", SYNTAX_LEASE, {.method = sinkd_lease_renew_async}, " LEASE", "Start a lease's time afresh"},
	{"release",
	 SYNTAX_LEASE,
	 {.method = sinkd_lease_release_async},
	 " LEASE",
	 "End a lease, and keep its trace for attach"},
	{"discard",
	 SYNTAX_LEASE,
	 {.method = sinkd_lease_discard_async},
	 " LEASE",
	 "End a lease, and drop its trace"},
	{"revoke",
	 SYNTAX_LEASE,
	 {.method = sinkd_lease_revoke_async},
	 " LEASE",
	 "End anyone's lease, as an administrator"},
	{"sinks", SYNTAX_LISTING, {command_sinks}, "", "Draw the sinks, with their holders and waiters"},
	{"leases", SYNTAX_LISTING, {command_leases}, "", "List the leases"},
	{"usage",
	 SYNTAX_USAGE,
	 {command_usage},
	 "",
	 "Sum how long each user held each sink, and waited for it"},
	{"monitor",
	 SYNTAX_LISTING,
	 {command_monitor},
	 "",
	 "Print each change to a lease or sink, until Ctrl-C"},
	{"doctor",
	 SYNTAX_LISTING,
	 {command_doctor},
	 "",
	 "Find out why tracing does not work, and how to fix it"},
};

static void print_overview(FILE *file)
{
	(void)fputs(
		"Usage: sinkctl COMMAND [OPTIONS]\n\nRecord Arm CoreSight trace through sinkd.\n\nCommands:\n",
		file);
	FOREACH_ELEMENT(subcommand, subcommands)
		(void)fprintf(file, "  %-9s %s\n", subcommand->name, subcommand->purpose);
	(void)fputs("\nTo begin:  sinkctl record -- ./app && sinkctl report\n"
		    "See also 'sinkctl COMMAND --help', 'sinkctl --version' and 'man sinkctl'.\n",
		    file);
}

static int print_help(const struct subcommand *subcommand)
{
	(void)printf("Usage: sinkctl %s [OPTIONS]%s\n\n%s.\n", subcommand->name, subcommand->operands,
		     subcommand->purpose);
	if (subcommand->syntax == SYNTAX_RECORD)
		(void)puts(
			"Beside another target, COMMAND only sets how long to record.\n"
			"perf record's other options are accepted where they would not change the result.");
	if (streq(subcommand->operands, " LEASE"))
		(void)puts("LEASE is an id or a name, as 'sinkctl leases' shows them.");
	(void)puts("\nOptions:");
	options_print_help(subcommand->syntax, stdout);
	return STATUS_OK;
}

static const struct subcommand *find_subcommand(const char *name)
{
	FOREACH_ELEMENT(subcommand, subcommands)
		if (streq(subcommand->name, name))
			return subcommand;
	say_error("unknown command '%s': see 'sinkctl --help'", name);
	return NULL;
}

static int run_subcommand(const struct subcommand *subcommand, int argc, char **argv)
{
	static struct options options;
	struct sinkd_error error;
	struct failure failure;

	if (options_parse(&options, subcommand->syntax, argc - 1, argv + 1, &failure) < 0) {
		(void)error_from_failure(&error, &failure);
		return recording_refuse(&options, &error);
	}
	say_set_quiet(options.quiet);
	if (options.help)
		return print_help(subcommand);
	if (options.dry_run)
		return STATUS_OK;
	if (subcommand->syntax == SYNTAX_LEASE)
		return command_call(&options, subcommand->method);
	return subcommand->run ? subcommand->run(&options) : command_hand_over(argv);
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	if (streq(argv[1], "--version") || streq(argv[1], "-V")) {
		(void)puts("sinkctl " SINKD_VERSION);
		return STATUS_OK;
	}

	bool wants_help = streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help");
	if (wants_help && argc == 2) {
		print_overview(stdout);
		return STATUS_OK;
	}

	const struct subcommand *subcommand = find_subcommand(argv[wants_help ? 2 : 1]);
	if (!subcommand)
		return STATUS_USAGE;
	return wants_help ? print_help(subcommand) : run_subcommand(subcommand, argc, argv);
}

/* If standard error were closed, the output file could become fd 2, and receive our messages. */
static void plug_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			exit(STATUS_FAILED);
}

int main(int argc, char **argv)
{
	plug_standard_streams();
	(void)setlocale(LC_CTYPE, "");
	return flush_standard_output(run(argc, argv));
}
