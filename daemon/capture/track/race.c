/* SPDX-License-Identifier: MIT */
#include "race.h"

/* The driver overwrites this much at the start of a truncated chunk. */
#define BARRIER_BYTES 16U

/* A CPU that starts may find the sink stopped for the copy of any CPU but itself. */
static void note_arrival(struct race *race, unsigned cpu)
{
	memset(&race->overtaken, 0xff, sizeof(race->overtaken));
	cpuset_remove(&race->overtaken, cpu);
	cpuset_remove(&race->outlasted, cpu);
}

static void note_departure(struct race *race, struct moment at)
{
	cpuset_remove(&race->running, at.cpu);
	cpuset_remove(&race->certain, at.cpu);
	cpuset_remove(&race->certain_at_stop, at.cpu);
	cpuset_remove(&race->overtaken, at.cpu);
	cpuset_remove(&race->outlasted, at.cpu);
	cpuset_unite(&race->outlasted, &race->overtaken);
	race->outlasted_at = at.time;
}

bool race_settle(struct race *race)
{
	if (cpus_any(race->running))
		return false;

	/* An uncontested run that brought no chunk had no trace: it was filtered, or all in the kernel. */
	bool lost = race->unsaved && race->contested;
	race->unsaved = race->contested = race->stopped_since_copy = race->restarted = false;
	return lost;
}

static bool stop_lingers(struct race *race, struct moment at)
{
	/* Neither a CPU nor a task can start again before its stop is over. */
	if (at.cpu == race->last_stop.cpu || at.tid == race->last_stop.tid ||
	    at.time > race->last_stop.time + RACE_MARGIN_NSEC)
		race->stop_may_linger = false;
	return race->stop_may_linger;
}

/*
 * A stop that left no record, and so may have come at any time. Only a CPU that was using the sink
 * through all the other stops can have kept the trace safe.
 */
static bool stop_unseen(struct race *race, struct moment at)
{
	note_departure(race, at);
	bool lost = race->stopped_since_copy && (race->restarted || cpus_any(race->running)) &&
		    !cpus_any(race->certain_at_stop);
	if (!race->stopped_since_copy)
		race->certain_at_stop = race->certain;
	race->stopped_since_copy = true;
	return lost;
}

bool race_start(struct race *race, struct moment at)
{
	bool lost = cpuset_has(&race->running, at.cpu) && stop_unseen(race, at);

	lost |= race_settle(race);
	race->restarted |= race->stopped_since_copy;
	if (stop_lingers(race, at))
		race->contested = race->stopped_since_copy = true;
	race->contested |= cpus_any(race->running);
	if (race->contested)
		race->suspect_copies =
			2; /* the first may be the copy that stopped the sink, and the second its repeat */
	note_arrival(race, at.cpu);
	if (!race->unsaved && !lost)
		race->since = at.time;
	race->unsaved = true;
	cpuset_add(&race->running, at.cpu);
	return lost;
}

void race_switch_in(struct race *race, unsigned cpu)
{
	if (!cpuset_has(&race->running, cpu))
		return;
	note_arrival(race, cpu);
	if (!race->blind)
		cpuset_add(&race->certain, cpu);
}

void race_resume(struct race *race, unsigned cpu)
{
	race->contested |= cpus_any(race->running);
	race->unsaved = true;
	cpuset_add(&race->running, cpu);
	race_switch_in(race, cpu);
}

bool race_switch_out(struct race *race, struct moment at)
{
	if (!cpuset_has(&race->running, at.cpu))
		return false;
	note_departure(race, at);

	/* With nobody left running, a chunk may yet come, and race_settle judges. */
	bool lost = race->stopped_since_copy && cpus_any(race->running) && !cpus_any(race->certain);
	if (!race->stopped_since_copy)
		race->certain_at_stop = race->certain;
	race->stopped_since_copy = race->stop_may_linger = true;
	race->last_stop = at;
	return lost;
}

bool race_exit(struct race *race, struct moment at)
{
	/* An EXIT record comes after the whole stop. */
	if (race->last_stop.cpu == at.cpu)
		race->stop_may_linger = false;
	return cpuset_has(&race->running, at.cpu) && stop_unseen(race, at);
}

static void span_copy(const struct span *span, size_t offset, size_t size, uint8_t *to)
{
	size_t first = offset < span->size[0] ? MIN(size, span->size[0] - offset) : 0;

	if (first > 0)
		memcpy(to, span->data[0] + offset, first);
	if (size > first)
		memcpy(to + first, span->data[1] + (offset + first - span->size[0]), size - first);
}

static struct fingerprint fingerprint_take(const struct span *chunk, bool truncated)
{
	struct fingerprint print = {.size = chunk->size[0] + chunk->size[1], .truncated = truncated};
	size_t n = MIN(print.size, FINGERPRINT_BYTES);

	span_copy(chunk, 0, n, print.head);
	span_copy(chunk, print.size - n, n, print.tail + FINGERPRINT_BYTES - n);
	return print;
}

static bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b)
{
	if (!a->truncated && !b->truncated)
		return a->size == b->size && memcmp(a->head, b->head, sizeof(a->head)) == 0 &&
		       memcmp(a->tail, b->tail, sizeof(a->tail)) == 0;

	/* Each copy kept as much of the end as its ring had room for. */
	return MIN(a->size, b->size) >= FINGERPRINT_BYTES + BARRIER_BYTES &&
	       memcmp(a->tail, b->tail, sizeof(a->tail)) == 0;
}

enum freshness race_copy(struct race *race, struct moment at, const struct span *chunk, bool truncated)
{
	struct fingerprint print = fingerprint_take(chunk, truncated);
	bool repeated = race->suspect_copies > 0 && fingerprints_match(&print, &race->last_chunk);
	bool doubtful =
		cpuset_has(&race->outlasted, at.cpu) && at.time < race->outlasted_at + RACE_MARGIN_NSEC;

	/* Any other running CPU started after this copy began, and may have found the sink stopped. */
	race->unsaved = race->contested = race->stopped_since_copy =
		cpus_any(cpus_minus(race->running, cpus_only(at.cpu)));
	race->certain = race->certain_at_stop = CPUS_NONE;
	race->restarted = false;
	if (race->suspect_copies > 0 && !race->contested && !repeated)
		race->suspect_copies--;
	race->stop_may_linger = true;
	race->last_stop = at;
	race->last_chunk = print;
	return repeated ? COPY_REPEATED : doubtful ? COPY_DOUBTFUL : COPY_FRESH;
}

void race_begin_disable(struct race *race)
{
	race->blind = true;
	race->certain = race->certain_at_stop = CPUS_NONE;
}

bool race_end_disable(struct race *race)
{
	race->running = CPUS_NONE;
	race->blind = race->stop_may_linger = false;
	return race_settle(race);
}
