/* SPDX-License-Identifier: MIT */
/* The subcommands. Each yields the exit status. */
#pragma once

#include "options.h"

int command_record(const struct options *options);
int command_acquire(const struct options *options);
int command_attach(const struct options *options); /* and snapshot */
int command_convert(const struct options *options);

/* These two are in sinkctl-decode, which the third runs in sinkctl's place. It returns only if it fails. */
int command_report(const struct options *options);
int command_export(const struct options *options);
int command_hand_over(char *const *argv);

/* start, stop, renew, release, discard and revoke. */
typedef struct sinkd_call *lease_method(struct sinkd_lease *lease);
int command_call(const struct options *options, lease_method *method);

int command_sinks(const struct options *options);
int command_leases(const struct options *options);
int command_usage(const struct options *options);
int command_monitor(const struct options *options);
int command_doctor(const struct options *options);
