/* SPDX-License-Identifier: MIT */
#include "tracer.h"

#include "sysfs.h"

#define DEVARCH_ETE 0x5a13U
#define AUTH_DISABLED 2U
#define TS_SOURCE_UNKNOWN (-1)

static uint32_t bits(uint32_t value, unsigned high, unsigned low)
{
	return value >> low & UINT32_MAX >> (31 - high + low);
}

static int read_register(const char *root, unsigned cpu, const char *name, uint32_t *ret)
{
	int r = sysfs_read_u32(root, ret, SYSFS_PMU "/cpu%u/%s", cpu, name);

	return r == -ENOENT ? -ENODEV : r;
}

struct register_read {
	const char *name;
	uint32_t *value;
};

/*
 * TRCIDR0 is never 0 on a live CPU. Reading it before and after the others catches a CPU that came or went
 * meanwhile.
 */
static int read_registers(const char *root, unsigned cpu, uint32_t *ret_idr0,
			  const struct register_read *reads, size_t n_reads)
{
	uint32_t before = 0;

	int r = read_register(root, cpu, "trcidr/trcidr0", &before);
	for (size_t i = 0; r == 0 && i < n_reads; i++)
		r = read_register(root, cpu, reads[i].name, reads[i].value);
	if (r == 0)
		r = read_register(root, cpu, "trcidr/trcidr0", ret_idr0);
	if (r < 0)
		return r;
	return before == 0 || *ret_idr0 == 0 ? -ENODEV : 0;
}

int tracer_read(const char *sysfs_root, unsigned cpu, struct sinkd_wire_tracer *ret)
{
	struct sinkd_wire_tracer tracer = {.size = sizeof(tracer), .cpu = cpu};
	const struct register_read reads[] = {
		{"trcidr/trcidr1", &tracer.trcidr1},
		{"trcidr/trcidr2", &tracer.trcidr2},
		{"trcidr/trcidr8", &tracer.trcidr8},
		{"mgmt/trcauthstatus", &tracer.trcauthstatus},
	};
	uint32_t source;

	int r = read_registers(sysfs_root, cpu, &tracer.trcidr0, reads, ELEMENTSOF(reads));
	if (r < 0)
		return r;

	/* Older kernels have neither of these files, and an unknown source reads as -1. */
	(void)read_register(sysfs_root, cpu, "mgmt/trcdevarch", &tracer.trcdevarch);
	tracer.kind = bits(tracer.trcdevarch, 15, 0) == DEVARCH_ETE ? SINKD_TRACER_ETE : SINKD_TRACER_ETM4;
	tracer.ts_source = read_register(sysfs_root, cpu, "ts_source", &source) < 0 ? TS_SOURCE_UNKNOWN
										    : (int32_t)source;
	*ret = tracer;
	return 0;
}

int tracer_read_abilities(const char *sysfs_root, unsigned cpu, struct tracer_abilities *ret)
{
	uint32_t idr0 = 0, idr2 = 0, idr4 = 0, idr5 = 0;
	const struct register_read reads[] = {
		{"trcidr/trcidr2", &idr2},
		{"trcidr/trcidr4", &idr4},
		{"trcidr/trcidr5", &idr5},
	};
	unsigned features = 0;

	int r = read_registers(sysfs_root, cpu, &idr0, reads, ELEMENTSOF(reads));
	if (r < 0)
		return r;

	if (bits(idr0, 5, 5)) /* TRCBB */
		features |= TRACER_BRANCH_BROADCAST;
	if (bits(idr0, 7, 7)) /* TRCCCI */
		features |= TRACER_CYCLE_COUNT;
	if (bits(idr0, 9, 9)) /* RETSTACK */
		features |= TRACER_RETURN_STACK;
	/* TSSIZE; the driver also takes a counter (NUMCNTR) and a resource selector (NUMRSPAIR). */
	if (bits(idr0, 28, 24) && bits(idr5, 30, 28) && bits(idr4, 19, 16))
		features |= TRACER_TIMESTAMP;
	if (bits(idr2, 9, 5) == sizeof(uint32_t)) /* CIDSIZE */
		features |= TRACER_CONTEXTID_EL1;
	if (bits(idr2, 30, 29) && bits(idr2, 14, 10) >= sizeof(uint32_t)) /* VMIDOPT, VMIDSIZE */
		features |= TRACER_CONTEXTID_EL2;

	*ret = (struct tracer_abilities){features, .address_comparators = 2 * bits(idr4, 3, 0)};
	return 0;
}

bool tracer_is_forbidden(const char *sysfs_root, unsigned cpu)
{
	uint32_t status;

	/* The field NSNID tells of non-secure, non-invasive debug, which is what trace is. */
	return read_register(sysfs_root, cpu, "mgmt/trcauthstatus", &status) == 0 &&
	       bits(status, 3, 2) == AUTH_DISABLED;
}

bool tracer_has_fixed_id(const char *sysfs_root, unsigned cpu)
{
	uint32_t id;

	/*
	 * Newer kernels show the valid ID that they have allocated. Older ones show the register, which is 0
	 * until the tracer's first use, and then holds the low seven bits of the fixed ID.
	 */
	return read_register(sysfs_root, cpu, "mgmt/trctraceid", &id) == 0 &&
	       (id == 0 || id == ((0x10 + 2 * cpu) & 0x7f));
}
