/* SPDX-License-Identifier: MIT */
/* The views of `sinkctl report`, and the formats of `sinkctl export`. Each runs an open analysis. */
#pragma once

#include "analysis.h"

/* These print to standard output, as text or as JSON. */
int report_counts(struct analysis *analysis, struct sinkd_error *error);
int report_last(struct analysis *analysis, struct sinkd_error *error);

/* A failure to write is left in the file. */
typedef int export_fn(struct analysis *analysis, FILE *file, struct sinkd_error *error);

export_fn export_flamegraph;
export_fn export_folded;
export_fn export_timeline;
export_fn export_lcov;
export_fn export_autofdo;
export_fn export_bolt;
