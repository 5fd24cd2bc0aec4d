/* SPDX-License-Identifier: MIT */
#include "hit.h"

/* Above these bits, a return address may carry a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

int hit_parse(const struct record *record, const uint8_t *bytes, uint32_t signal_offset, struct hit *ret)
{
	const uint8_t *rest = bytes + SAMPLE_HEAD_SIZE;
	size_t size = record->header.size - SAMPLE_HEAD_SIZE;
	struct {
		uint64_t abi, link, stack;
	} registers;

	*ret = (struct hit){.sample = record->sample};
	if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER) {
		size_t offset = sizeof(uint32_t) + signal_offset; /* the raw data's size comes first */

		if (size < offset + sizeof(ret->signal))
			return -EBADMSG;
		memcpy(&ret->signal, rest + offset, sizeof(ret->signal));
		return ret->signal != 0 ? 0 : -EBADMSG;
	}

	if (size < sizeof(registers))
		return -EBADMSG;
	memcpy(&registers, rest, sizeof(registers));
	ret->address = record->ip;
	ret->link = registers.link & ADDRESS_MASK;
	ret->stack = registers.stack;
	return 0;
}
