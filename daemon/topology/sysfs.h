/* SPDX-License-Identifier: MIT */
/* Small reads of sysfs. Paths are formats, below a root that is "/sys" outside tests. */
#pragma once

#include "cleanup.h"

#define SYSFS_PMU "bus/event_source/devices/cs_etm"
#define SYSFS_DEVICES "bus/coresight/devices"
#define SYSFS_CONFIGURATIONS "kernel/config/cs-syscfg/configurations"

int sysfs_read_text(const char *root, char *buffer, size_t size, const char *format, ...) _printf_(4, 5);

/* Decimal, or hexadecimal after 0x. */
int sysfs_read_u32(const char *root, uint32_t *ret, const char *format, ...) _printf_(3, 4);

/* The last component of a link's target. */
int sysfs_read_link(const char *root, char *buffer, size_t size, const char *format, ...) _printf_(4, 5);

/* NULL, with errno, on failure. */
DIR *sysfs_open_dir(const char *root, const char *format, ...) _printf_(2, 3);

/* A folder's names in natural order, where "etm9" comes before "etm10". A missing folder is empty. */
struct sysfs_folder {
	struct dirent **entries;
	size_t n;
};

int sysfs_list(const char *root, struct sysfs_folder *ret, const char *format, ...) _printf_(3, 4);
void sysfs_folder_done(struct sysfs_folder *folder);
