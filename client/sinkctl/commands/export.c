/* SPDX-License-Identifier: MIT */
#include <signal.h>

#include "commands.h"
#include "output.h"
#include "reports.h"

static export_fn *const exporters[] = {
	[FORMAT_FLAMEGRAPH] = export_flamegraph, [FORMAT_FOLDED] = export_folded,
	[FORMAT_TIMELINE] = export_timeline,     [FORMAT_LCOV] = export_lcov,
	[FORMAT_AUTOFDO] = export_autofdo,       [FORMAT_BOLT] = export_bolt,
};

static int cannot_write(const struct output *output, struct sinkd_error *error)
{
	return error_set(error, SINKD_ERROR_IO, negative_errno(), "cannot write %s: %m", output->name);
}

/* The file takes its name last, so a failure replaces nothing. */
static int export_to_file(struct analysis *analysis, const char *name, struct sinkd_error *error)
{
	_cleanup_(output_done) struct output output = {.fd = -1};

	int r = output_prepare(&output, name, error);
	if (r >= 0)
		r = output_open(&output, error);
	if (r < 0)
		return r;

	_cleanup_fclose_ FILE *file = fdopen(output.fd, "w");
	if (!file)
		return cannot_write(&output, error);
	output.fd = -1;

	r = exporters[analysis->options->format](analysis, file, error);
	if (r < 0)
		return r;
	if (fflush(file) != 0 || ferror(file) || fclose(TAKE_PTR(file)) != 0)
		return cannot_write(&output, error);

	r = output_commit(&output, error);
	if (r >= 0)
		say("wrote %s", output.name);
	return r;
}

int command_export(const struct options *options)
{
	_cleanup_(analysis_done) struct analysis analysis = {0};
	struct sinkd_error error;

	/* A limit on file size is then an error from write(), like a full disk. */
	(void)signal(SIGXFSZ, SIG_IGN);

	int r = analysis_open(&analysis, options, &error);
	if (r >= 0 && options->output && !streq(options->output, "-"))
		r = export_to_file(&analysis, options->output, &error);
	else if (r >= 0)
		r = exporters[options->format](&analysis, stdout, &error);
	return analysis_conclude(&analysis, r, &error);
}
