/* SPDX-License-Identifier: MIT */
/* sinkctl-decode: what `sinkctl report` and `sinkctl export` become, with the same arguments. */
#include <locale.h>

#include "arguments.h"
#include "commands/commands.h"
#include "message.h"

int main(int argc, char **argv)
{
	static struct options options;
	struct failure failure;

	if (argc < 2 || (!streq(argv[1], "report") && !streq(argv[1], "export"))) {
		say_error("sinkctl-decode is started by sinkctl: use 'sinkctl report' or 'sinkctl export'");
		return STATUS_USAGE;
	}
	(void)setlocale(LC_CTYPE, "");

	bool exports = streq(argv[1], "export");
	if (options_parse(&options, exports ? SYNTAX_EXPORT : SYNTAX_REPORT, argc - 1, argv + 1, &failure) <
	    0) {
		say_error("%s", failure.message);
		return STATUS_USAGE;
	}
	say_set_quiet(options.quiet);
	return flush_standard_output(exports ? command_export(&options) : command_report(&options));
}
