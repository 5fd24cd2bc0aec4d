/* SPDX-License-Identifier: MIT */
/* What the gapless and the exact drain share: keeping the target off its CPUs while its reader catches up. */
#pragma once

#include "demand.h"
#include "drain.h"
#include "patience.h"

/* What lasts from one hold to the next. */
struct holder {
	struct drain drain;
	struct patience patience;
	struct demand demand;
	unsigned turn;     /* for plan_one_per_sink */
	uint64_t released; /* when the last drain let the target go on */
	bool timed_out;    /* one of the target's CPUs did not come free in the last hold */
};

struct hold {
	struct holder *holder;
	struct drain *drain;
	struct cpuset among; /* the CPUs that it may still try to take */
	uint64_t timeout_nsec;
	uint64_t tight_until; /* no CPU is let go before this */
	uint64_t imposed;     /* for how long it has waited while it kept a CPU from other work */
	bool several; /* the target has several tasks, so the hold takes all the CPUs of their sinks */
	bool exact;   /* no sink ever has two free CPUs */
};

/* For a drain that is the start of a struct holder. No CPU is taken yet. */
struct hold hold_prepare(struct drain *drain, uint64_t timeout_nsec);

/* Whether the target has lately had more than one task. */
bool hold_sees_several(const struct drain *drain, struct cpuset running);

/* Takes the target's CPUs, and the worker's. False if one of the target's was not to be had. */
bool hold_seize(struct hold *hold, struct whereabouts target);

/* Binds the worker to a held CPU. `aside` asks for one that has none of the target's tasks. */
void hold_choose_home(const struct drain *drain, bool aside);

/*
 * Call it whenever the worker's threads take or leave CPUs. `others` are theirs besides the held ones. Call
 * it also before taking CPUs, or the time in which the kernel stops and copies the sink looks like other
 * work.
 */
void hold_note_occupied(struct drain *drain, struct cpuset others);

/* Whether the hold should now wait for the reader. */
bool hold_is_due_to_wait(const struct hold *hold);

/*
 * Now and then, finds out which CPUs other work wants. Call it at each drain, once the records are collected.
 */
void hold_watch_demand(struct drain *drain);

/*
 * Collects while the target runs on. The `visited` CPUs have just been held, and the `anchored` are occupied.
 */
int hold_collect_after_release(struct drain *drain, struct cpuset visited, struct cpuset anchored);

/* Follows the target from CPU to CPU until the reader has caught up, or patience has run out. */
int hold_wait_for_reader(struct hold *hold);

/* For struct drain_ops. */
void hold_adapt(struct drain *drain, const struct drain_round *round);
