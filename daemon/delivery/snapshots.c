/* SPDX-License-Identifier: MIT */
#include "snapshots.h"

void snapshots_init(struct snapshots *snapshots)
{
	*snapshots = (struct snapshots){0};
	TAILQ_INIT(&snapshots->all);
}

void snapshots_remove(struct snapshots *snapshots, struct snapshot *snapshot)
{
	TAILQ_REMOVE(&snapshots->all, snapshot, link);
	charge_refund(&snapshot->charge);
	log_free(snapshot->log);
	free(snapshot);
}

void snapshots_done(struct snapshots *snapshots)
{
	TAILQ_FOREACH_SAFE(snapshot, &snapshots->all, link)
		snapshots_remove(snapshots, snapshot);
}

struct snapshot *snapshots_find(const struct snapshots *snapshots, uint64_t number)
{
	struct snapshot *snapshot;

	TAILQ_FOREACH(snapshot, &snapshots->all, link)
		if (snapshot->cause.number == number && !snapshot->discarded)
			return snapshot;
	return NULL;
}

int snapshots_adopt(struct snapshots *snapshots, uint32_t trigger, const struct sinkd_wire_trigger *cause,
		    struct log *log, const struct snapshot_payer *payer)
{
	struct snapshot *snapshot = malloc(sizeof(*snapshot));
	if (!snapshot) {
		log_free(log);
		return -ENOMEM;
	}
	*snapshot = (struct snapshot){.trigger = trigger, .cause = *cause, .log = log};
	TAILQ_INSERT_TAIL(&snapshots->all, snapshot, link);

	int r = quotas_charge(payer->quotas, payer->uid, RESOURCE_MEMORY, log_memory(log), payer->memory_max,
			      &snapshot->charge);
	if (r < 0)
		snapshots_remove(snapshots, snapshot);
	else
		snapshots->last_number = MAX(snapshots->last_number, cause->number);
	return r;
}

static bool has_room(const struct snapshots *snapshots, uint32_t trigger, uint64_t size,
		     const struct snapshot_payer *payer)
{
	const struct snapshot *snapshot;
	unsigned count = 0;

	TAILQ_FOREACH(snapshot, &snapshots->all, link)
		count += snapshot->trigger == trigger;
	return count < SNAPSHOTS_PER_TRIGGER && size <= SNAPSHOT_SIZE_MAX &&
	       quotas_usage(payer->quotas, payer->uid, RESOURCE_MEMORY) + size <= payer->memory_max;
}

const struct snapshot *snapshots_keep(struct snapshots *snapshots, const struct log *log,
				      const struct spec *spec, uint32_t trigger,
				      struct sinkd_wire_trigger cause, const struct snapshot_payer *payer)
{
	_cleanup_buffer_ struct buffer frame = {0};
	struct log *copy;

	cause.size = sizeof(cause);
	cause.kind = spec->triggers[trigger].kind;
	cause.number = snapshots->last_number + 1;
	frame_put(&frame, SINKD_FRAME_TRIGGER, &cause, sizeof(cause), spec->triggers[trigger].name);

	if (has_room(snapshots, trigger, log_head(log).offset - log_tail(log).offset, payer) &&
	    log_copy(log, &frame, &copy) >= 0 &&
	    snapshots_adopt(snapshots, trigger, &cause, copy, payer) >= 0)
		return snapshots_find(snapshots, cause.number);
	snapshots->missed++;
	return NULL;
}
