/* SPDX-License-Identifier: MIT */
#include "commands.h"
#include "reports.h"

int command_report(const struct options *options)
{
	_cleanup_(analysis_done) struct analysis analysis = {0};
	struct sinkd_error error;

	int r = analysis_open(&analysis, options, &error);
	if (r >= 0)
		r = (options->last > 0 ? report_last : report_counts)(&analysis, &error);
	return analysis_conclude(&analysis, r, &error);
}
