/* SPDX-License-Identifier: MIT */
/* The subcommands. Each yields the exit status. */
#pragma once

#include "options.h"

int command_record(const struct options *options);
int command_acquire(const struct options *options);
int command_attach(const struct options *options);
int command_snapshot(const struct options *options);
int command_convert(const struct options *options);

int command_start(const struct options *options);
int command_stop(const struct options *options);
int command_renew(const struct options *options);
int command_release(const struct options *options);
int command_discard(const struct options *options);
int command_revoke(const struct options *options);

int command_sinks(const struct options *options);
int command_leases(const struct options *options);
int command_monitor(const struct options *options);
int command_doctor(const struct options *options);
