/* SPDX-License-Identifier: MIT */
/* Copies the running kernel's code, which Linux patches at boot, in the form of `perf record --kcore`. */
#pragma once

#include "error.h"

/* "proc" is the folder that holds kcore, kallsyms and modules. */
int kcore_check(const char *proc, struct sinkd_error *error);
int kcore_save(const char *proc, int directory_fd, struct sinkd_error *error);
