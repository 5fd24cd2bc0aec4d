/* SPDX-License-Identifier: MIT */
/* Triggers, and the flight recorder that they imply. */
#include "steps.h"

#include <inttypes.h>

#include "names.h"
#include "text.h"
#include "units.h"

#define FLIGHT_DEFAULT (4 * MIB)
#define INSTRUCTION_SIZE 4

static int resolve_function(const struct request_trigger *wanted, const struct spec *spec,
			    struct spec_trigger *trigger, struct failure *failure)
{
	if (spec->scope == SCOPE_CPUS)
		return fail(failure, -EOPNOTSUPP,
			    "a '%s' trigger needs a target; name a process, a cgroup or a unit",
			    wanted->kind);
	if (wanted->inode == 0)
		return fail(failure, -EINVAL, "a '%s' trigger needs the 'inode' of its function's file",
			    wanted->kind);
	if (wanted->build_id.size > BUILD_ID_MAX)
		return fail(failure, -EINVAL, "a build-id is at most %u bytes long; leave a longer one out",
			    BUILD_ID_MAX);
	if (wanted->offset % INSTRUCTION_SIZE != 0)
		return fail(failure, -EINVAL,
			    "no function begins at offset %#" PRIx64 ", which is not a multiple of %d",
			    wanted->offset, INSTRUCTION_SIZE);

	trigger->inode = wanted->inode;
	trigger->offset = wanted->offset;
	trigger->build_id_size = wanted->build_id.size;
	if (wanted->build_id.size > 0)
		memcpy(trigger->build_id, wanted->build_id.data, wanted->build_id.size);
	return 0;
}

static int resolve_trigger(const struct request_trigger *wanted, const struct spec *spec,
			   struct spec_trigger *trigger, struct failure *failure)
{
	trigger->kind = trigger_kind_from_name(wanted->kind ?: "");
	if (trigger->kind == SINKD_TRIGGER_UNKNOWN)
		return fail(failure, -EINVAL, "unknown trigger kind '%.64s'; valid: crash, call, slow",
			    wanted->kind ?: "");

	const char *name = wanted->name && *wanted->name ? wanted->name : trigger_kind_name(trigger->kind);
	if (strlen(name) >= sizeof(trigger->name) || !text_is_printable(name))
		return fail(failure, -EINVAL, "a trigger's name is printable text of at most %zu bytes",
			    sizeof(trigger->name) - 1);
	memcpy(trigger->name, name, strlen(name));

	if (trigger->kind != SINKD_TRIGGER_SLOW && wanted->limit_usec > 0)
		return fail(failure, -EINVAL, "only a 'slow' trigger takes a time");
	if (trigger->kind == SINKD_TRIGGER_SLOW &&
	    (wanted->limit_usec == 0 || wanted->limit_usec > USEC_PER_HOUR))
		return fail(failure, -EINVAL, "a 'slow' trigger needs a time from 1 us to 1 h");
	trigger->limit_usec = wanted->limit_usec;

	if (trigger->kind != SINKD_TRIGGER_CRASH)
		return resolve_function(wanted, spec, trigger, failure);
	if (wanted->inode != 0 || wanted->offset != 0 || wanted->build_id.size > 0)
		return fail(failure, -EINVAL, "a 'crash' trigger takes no function");
	if (spec_has_trigger(spec, SINKD_TRIGGER_CRASH))
		return fail(failure, -EINVAL, "the 'crash' trigger is given twice");
	return 0;
}

int resolve_triggers(const struct request *request, struct spec *spec, struct failure *failure)
{
	if (request->n_triggers == 0)
		return 0;
	if (spec->drain == DRAIN_OFF)
		return fail(failure, -EINVAL,
			    "without drains, a trigger would be noticed too late; choose another drain mode");
	if (spec->flight_size > TRIGGER_FLIGHT_MAX)
		return fail(failure, -EINVAL, "with a trigger, a flight recorder keeps at most %s",
			    SIZE_TEXT(TRIGGER_FLIGHT_MAX));
	spec->flight_size = spec->flight_size ?: FLIGHT_DEFAULT;

	for (; spec->n_triggers < request->n_triggers; spec->n_triggers++) {
		int r = resolve_trigger(&request->triggers[spec->n_triggers], spec,
					&spec->triggers[spec->n_triggers], failure);
		if (r < 0)
			return r;
	}
	return 0;
}
