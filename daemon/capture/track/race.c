/* SPDX-License-Identifier: MIT */
#include "race.h"

#define NEVER UINT64_MAX

/* Whether a running CPU has been certain to use the sink since that time. */
static bool is_covered_since(const struct race *race, uint64_t time)
{
	CPUSET_FOREACH(cpu, &race->running)
		if (race->uses[cpu].taken_by <= time)
			return true;
	return false;
}

static void end_stop(struct race *race, unsigned cpu)
{
	const struct sink_use *use = &race->uses[cpu];
	struct doubts *doubts = &race->doubts;

	if (cpuset_has(&race->doubtful, cpu)) {
		doubts->first_stop = MIN(doubts->any ? doubts->first_stop : NEVER, use->exposed_from);
		doubts->last_taken = MAX(doubts->last_taken, use->taken_by);
		doubts->any = true;
	}
	cpuset_remove(&race->leaving, cpu);
	cpuset_remove(&race->doubtful, cpu);
	cpuset_remove(&race->copying, cpu);
}

/* Neither a CPU nor a task can start again before its stop is over. */
static void end_stops_before(struct race *race, struct moment at)
{
	CPUSET_FOREACH(cpu, &race->leaving)
		if (cpu == at.cpu || race->uses[cpu].tid == at.tid ||
		    at.time > race->uses[cpu].left_at + RACE_MARGIN_NSEC)
			end_stop(race, cpu);
}

static bool take_doubts(struct race *race)
{
	bool any = race->doubts.any;

	race->doubts = (struct doubts){0};
	race->judged_since = race->since;
	return any;
}

/* Only a CPU that was already stopping at the time of a doubt can clear it. */
static bool judge(struct race *race)
{
	CPUSET_FOREACH(cpu, &race->leaving)
		if (race->uses[cpu].taken_by <= race->doubts.first_stop && !cpuset_has(&race->copying, cpu))
			return false;
	return take_doubts(race);
}

static void note_presence(struct race *race, struct moment at)
{
	struct sink_use *use = &race->uses[at.cpu];

	use->tid = at.tid;
	use->seen_at = use->copies_after = at.time;
	use->exposed_from = cpus_any(race->leaving) || race->may_stick ? at.time : NEVER;
	use->outlasted_at = 0;
}

void race_sighting(struct race *race, struct moment at)
{
	if (!cpuset_has(&race->running, at.cpu) || race->blind)
		return;
	race->uses[at.cpu].taken_by = MIN(race->uses[at.cpu].taken_by, at.time);
	note_presence(race, at);
}

/* The use lasted until its `seen_at` at least. The others' stops were safe until then, and not after. */
static void tell_others(struct race *race, const struct sink_use *gone)
{
	struct cpuset others = cpus_or(race->running, race->leaving);

	CPUSET_FOREACH(cpu, &others) {
		struct sink_use *other = &race->uses[cpu];
		uint64_t together = MAX(gone->seen_at, other->seen_at);

		if (gone->taken_by >= other->copies_after) {
			other->outlasted_at = gone->left_at;
		} else if (gone->seen_at > other->copies_after) {
			other->copies_after = gone->seen_at;
			other->outlasted_at = other->outlasted_at > gone->seen_at ? other->outlasted_at : 0;
		}
		if (!cpuset_has(&race->running, cpu))
			continue;
		if (gone->taken_by <= other->exposed_from && other->exposed_from < together)
			other->exposed_from = together;
		other->exposed_from = MIN(other->exposed_from, together);
	}
}

/* The CPU's stop began between its last sighting and now. */
static void begin_stop(struct race *race, unsigned cpu, uint64_t now)
{
	struct sink_use *use = &race->uses[cpu];

	use->left_at = now;
	cpuset_remove(&race->running, cpu);
	if (use->exposed_from != NEVER && !is_covered_since(race, use->exposed_from))
		cpuset_add(&race->doubtful, cpu);
	race->may_stick |= cpus_any(race->running) && !is_covered_since(race, use->seen_at);
	tell_others(race, use);
	cpuset_add(&race->leaving, cpu);
}

static void note_unsaved(struct race *race, struct moment at)
{
	if (!race->unsaved)
		race->since = at.time;
	race->unsaved |= !at.anchor;
}

bool race_start(struct race *race, struct moment at)
{
	if (cpuset_has(&race->running, at.cpu))
		begin_stop(race, at.cpu, at.time);
	end_stops_before(race, at);
	bool lost = judge(race);

	race->may_stick &= cpus_any(race->running) || cpus_any(race->leaving);
	race->may_stick |=
		cpus_any(cpus_minus(race->leaving, race->copying)) && !is_covered_since(race, at.time);
	race->may_repeat |= cpus_any(race->copying);
	race->uses[at.cpu].taken_by = NEVER;
	note_presence(race, at);
	note_unsaved(race, at);
	cpuset_add(&race->running, at.cpu);
	return lost;
}

void race_resume(struct race *race, struct moment at)
{
	if (!cpuset_has(&race->leaving, at.cpu))
		race->uses[at.cpu].taken_by = NEVER;
	cpuset_remove(&race->doubtful, at.cpu);
	end_stop(race, at.cpu);
	note_unsaved(race, at);
	cpuset_add(&race->running, at.cpu);
	race_sighting(race, at);
}

bool race_switch_out(struct race *race, struct moment at)
{
	if (!cpuset_has(&race->running, at.cpu))
		return false;
	end_stops_before(race, at);
	race_sighting(race, at);
	begin_stop(race, at.cpu, at.time);
	return judge(race);
}

/* An EXIT record comes after the whole stop. */
bool race_exit(struct race *race, struct moment at)
{
	if (cpuset_has(&race->running, at.cpu))
		begin_stop(race, at.cpu, at.time);
	end_stop(race, at.cpu);
	return judge(race);
}

bool race_stops_are_over(struct race *race, struct cpuset cpus)
{
	cpus = cpus_and(cpus, race->leaving);
	CPUSET_FOREACH(cpu, &cpus)
		end_stop(race, cpu);
	return judge(race);
}

/*
 * The CPU was the sink's only user at its copy, so all that had the sink before then had let go of it, even
 * those that have yet to say so. Returns whether any doubt remains.
 */
static bool end_earlier_uses(struct race *race, struct moment at)
{
	const struct sink_use *copier = &race->uses[at.cpu];
	struct cpuset others = cpus_minus(cpus_or(race->running, race->leaving), cpus_only(at.cpu));

	CPUSET_FOREACH(cpu, &others) {
		if (race->uses[cpu].taken_by >= copier->copies_after)
			continue;
		if (cpuset_has(&race->running, cpu))
			begin_stop(race, cpu, at.time);
		end_stop(race, cpu);
	}

	bool cleared =
		copier->taken_by <= race->doubts.first_stop && race->doubts.last_taken < copier->copies_after;
	return take_doubts(race) && !cleared;
}

enum freshness race_copy(struct race *race, struct moment at, const struct span *chunk, bool truncated)
{
	struct fingerprint print = fingerprint_take(chunk, truncated);
	struct sink_use *use = &race->uses[at.cpu];
	bool repeated = race->may_repeat && fingerprints_match(&print, &race->last_chunk);
	bool idle = at.anchor && !race->unsaved;

	if (!cpuset_has(&race->running, at.cpu) && !cpuset_has(&race->leaving, at.cpu))
		*use = (struct sink_use){.taken_by = NEVER}; /* its records are missing */
	bool doubtful = end_earlier_uses(race, at);
	doubtful |= use->outlasted_at > 0 && at.time < use->outlasted_at + RACE_MARGIN_NSEC;

	/* Any other CPU that remains may have found the sink stopped. */
	cpuset_remove(&race->running, at.cpu);
	cpuset_remove(&race->doubtful, at.cpu);
	cpuset_remove(&race->leaving, at.cpu);
	race->unsaved = race->may_repeat = cpus_any(race->running) || cpus_any(race->leaving);
	race->may_stick = false;
	race->since = use->copies_after;
	CPUSET_FOREACH(cpu, &race->running)
		race->uses[cpu].exposed_from = MIN(race->uses[cpu].exposed_from, race->uses[cpu].seen_at);

	use->tid = at.tid;
	use->left_at = at.time;
	cpuset_add(&race->leaving, at.cpu);
	race->copying = cpus_only(at.cpu);
	race->last_chunk = print;
	return doubtful && !repeated ? COPY_DOUBTFUL
	       : idle                ? COPY_IDLE
	       : repeated            ? COPY_REPEATED
				     : COPY_FRESH;
}

void race_lose_track(struct race *race)
{
	race->unsaved = true;
}

bool race_settle(struct race *race)
{
	bool doubtful = cpus_any(race->doubtful);

	race->doubtful = CPUS_NONE;
	return take_doubts(race) || doubtful;
}

void race_begin_disable(struct race *race)
{
	race->blind = true;
}

bool race_end_disable(struct race *race)
{
	CPUSET_FOREACH(cpu, &race->running)
		begin_stop(race, cpu, NEVER - RACE_MARGIN_NSEC);
	bool lost = race_settle(race);

	race->leaving = race->copying = CPUS_NONE;
	race->blind = race->unsaved = race->may_repeat = race->may_stick = false;
	return lost;
}
