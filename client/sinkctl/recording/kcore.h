/* SPDX-License-Identifier: MIT */
/* The directory that --kcore writes in place of a file, laid out as perf's. */
#pragma once

#include <sinkd/sinkd.h>

/* The perf.data in it, beside the folder with the kernel's code. */
#define KCORE_DATA "data"

/* Fills an empty directory, and returns the fd of its new, empty perf.data. */
int kcore_fill_directory(const char *path, struct sinkd_error *error);

bool kcore_is_directory(const char *path);

/* Whether it holds nothing but what sinkctl or perf put there. Any other directory is left whole. */
bool kcore_is_removable(const char *path);
void kcore_remove_directory(const char *path);
