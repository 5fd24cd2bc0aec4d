/* SPDX-License-Identifier: MIT */
#include "idle.h"

#include <ctype.h>

#include "cleanup.h"
#include "clock.h"

/* The numbers in a line of /proc/stat, after the letters "cpu". */
enum {
	FIELD_CPU,
	FIELD_USER,
	FIELD_NICE,
	FIELD_SYSTEM,
	FIELD_IDLE,
	FIELD_IOWAIT,
	FIELDS
};

int idle_times_read(const char *stat_path, uint64_t ret[static CPUS_MAX])
{
	uint64_t tick_nsec = NSEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK), fields[FIELDS];
	FILE *file = fopen(stat_path, "re");
	char line[256];

	if (!file)
		return negative_errno();
	while (fgets(line, sizeof(line), file) && strncmp(line, "cpu", strlen("cpu")) == 0) {
		char *at = line + strlen("cpu");

		if (!isdigit((unsigned char)*at))
			continue; /* the sum of all CPUs */
		FOREACH_ELEMENT(field, fields)
			*field = strtoull(at, &at, 10);
		if (fields[FIELD_CPU] < CPUS_MAX)
			ret[fields[FIELD_CPU]] = (fields[FIELD_IDLE] + fields[FIELD_IOWAIT]) * tick_nsec;
	}
	(void)fclose(file);
	return 0;
}
