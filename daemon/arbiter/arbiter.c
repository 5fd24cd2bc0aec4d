/* SPDX-License-Identifier: MIT */
/*
 * A waiter is granted once it conflicts with no holder and with no waiter ahead of it, so a stream of
 * small requests cannot starve a large one. Two claims are compared once, when the later one arrives;
 * after each change, settle() derives everything else from those bits.
 *
 * Background leases take turns. A holder whose turn is over yields to the next of them that can run, and goes
 * to the back of the queue. A holder that nobody waits for runs on.
 */
#include "arbiter.h"

#include <assert.h>
#include <sys/queue.h>

#include "clock.h"
#include "names.h"

/* Tickets by slot. Only the arbiter's first n_words are in use. */
struct ticket_set {
	uint64_t words[TICKETS_MAX / 64];
};

enum ticket_state {
	TICKET_WAITING,
	TICKET_HOLDING,
	TICKET_YIELDING,
};

/* Where a background holder is in its turn. */
enum turn {
	TURN_OPENING,
	TURN_RUNNING,
	TURN_OVER,
};

struct ticket {
	struct arbiter *arbiter;
	TAILQ_ENTRY(ticket) link;
	unsigned slot;
	uint64_t serial;
	struct ticket_request request;
	enum ticket_state state;
	bool admitted; /* it would not queue and was not refused, so it goes first */
	bool was_granted;
	bool closing;
	uint64_t deadline; /* its own: the time-out before the first grant, the expiry after it */
	bool has_waited;   /* so its turn is not cut short for a short lease */
	enum turn turn;
	uint64_t turn_end;

	/* Derived. */
	uint64_t contested_since; /* USEC_INFINITY unless another uid waits for it */
	unsigned position;
	bool stalled;  /* a background waiter that a foreground lease keeps from running */
	bool is_first; /* no waiter that could run is ahead of it */
	bool grantable;
	bool must_yield;

	struct ticket_set conflicts;
};

struct arbiter {
	TAILQ_HEAD(, ticket) tickets; /* in the order of service */
	struct ticket_set slots;
	size_t n_words;
	uint64_t next_serial;
	uint64_t now; /* the latest time that we were told */
};

static const char *const priorities[] = {
	[PRIORITY_BACKGROUND] = "background",
	[PRIORITY_NORMAL] = "normal",
	[PRIORITY_HIGH] = "high",
};

static void set_add(struct ticket_set *set, const struct ticket *ticket)
{
	set->words[ticket->slot / 64] |= UINT64_C(1) << ticket->slot % 64;
}

static void set_remove(struct ticket_set *set, const struct ticket *ticket)
{
	set->words[ticket->slot / 64] &= ~(UINT64_C(1) << ticket->slot % 64);
}

static bool conflicts(const struct ticket *a, const struct ticket *b)
{
	return (a->conflicts.words[b->slot / 64] >> b->slot % 64 & 1) != 0;
}

static unsigned count_conflicts(const struct ticket *ticket, const struct ticket_set *set)
{
	unsigned count = 0;

	for (size_t i = 0; i < ticket->arbiter->n_words; i++)
		count += (unsigned)__builtin_popcountll(ticket->conflicts.words[i] & set->words[i]);
	return count;
}

static bool is_background(const struct ticket *ticket)
{
	return ticket->request.priority == PRIORITY_BACKGROUND;
}

static bool is_waiter(const struct ticket *ticket)
{
	return ticket->state == TICKET_WAITING && !ticket->closing;
}

static bool is_short(const struct ticket *ticket)
{
	return ticket->request.planned_usec > 0 && ticket->request.planned_usec <= SHORT_LEASE_USEC;
}

static uint64_t turn_length(const struct ticket *ticket)
{
	return MAX(ticket->request.slice_usec, is_short(ticket) ? ticket->request.planned_usec : 0);
}

/* When its turn ends; USEC_INFINITY unless it is in one. */
static uint64_t turn_deadline(const struct ticket *ticket)
{
	bool in_turn = is_background(ticket) && ticket->state == TICKET_HOLDING && ticket->turn != TURN_OVER;

	return in_turn ? ticket->turn_end : USEC_INFINITY;
}

/*
 * Whether a holder lets a background waiter have its sinks. One that found them free has no turn to defend
 * against a short lease. Once it has had to wait it does, or a stream of short leases would starve it.
 */
static bool gives_way(const struct ticket *holder, bool to_short_lease)
{
	if (holder->closing || holder->state == TICKET_YIELDING)
		return true;
	if (!is_background(holder))
		return false;
	return holder->turn == TURN_OVER || (to_short_lease && !holder->has_waited && !is_short(holder) &&
					     holder->request.slice_usec != USEC_INFINITY);
}

/* A long request that will not queue asks only for sinks that are free. */
static bool takes_turns(const struct ticket *waiter)
{
	return waiter->request.wait_usec > 0 || waiter->was_granted || is_short(waiter);
}

static bool goes_before(const struct ticket *a, const struct ticket *b)
{
	if (a->admitted != b->admitted)
		return a->admitted;
	if (!a->admitted && a->request.priority != b->request.priority)
		return a->request.priority > b->request.priority;
	return a->serial < b->serial;
}

static void enqueue(struct ticket *ticket)
{
	struct ticket *other;

	TAILQ_FOREACH(other, &ticket->arbiter->tickets, link)
		if (goes_before(ticket, other)) {
			TAILQ_INSERT_BEFORE(other, ticket, link);
			return;
		}
	TAILQ_INSERT_TAIL(&ticket->arbiter->tickets, ticket, link);
}

/* What the waiter may wait for without bound: a holder if there is one, else the first such waiter. */
static const struct ticket *find_blocker(const struct ticket *waiter)
{
	const struct ticket *other, *first_waiter = NULL;

	TAILQ_FOREACH(other, &waiter->arbiter->tickets, link) {
		if (!conflicts(waiter, other) || other->closing ||
		    (is_background(other) && !is_background(waiter)))
			continue;
		if (other->state == TICKET_WAITING) {
			if (!first_waiter && !other->stalled && goes_before(other, waiter))
				first_waiter = other;
		} else if (!is_background(other) || !takes_turns(waiter) ||
			   !gives_way(other, is_short(waiter))) {
			return other;
		}
	}
	return first_waiter;
}

/*
 * Another uid may also wait through the holder's own waiters. Were that not counted, a user could hold
 * one sink and queue for two, and so keep the second from everyone for ever.
 */
static bool is_contested(const struct ticket *holder)
{
	struct ticket_set held_up = {0};
	const struct ticket *waiter;

	set_add(&held_up, holder);
	TAILQ_FOREACH(waiter, &holder->arbiter->tickets, link) {
		if (!is_waiter(waiter) || is_background(waiter) || count_conflicts(waiter, &held_up) == 0)
			continue;
		if (waiter->request.uid != holder->request.uid)
			return true;
		set_add(&held_up, waiter);
	}
	return false;
}

/* The claimants are the waiters that background holders must make way for. */
static void settle_holder(struct ticket *holder, const struct ticket_set *claimants)
{
	bool wanted = count_conflicts(holder, claimants) > 0;

	holder->must_yield = wanted && is_background(holder);
	if (!wanted || is_background(holder) || !is_contested(holder))
		holder->contested_since = USEC_INFINITY;
	else if (holder->contested_since == USEC_INFINITY)
		holder->contested_since = holder->arbiter->now;
}

/*
 * A foreground lease may keep a background waiter out for ever. Such a waiter holds up nobody, or sinks would
 * lie idle for as long. Whoever slips past it is in the background too, and so gives way after one turn.
 */
static void settle_queue(struct arbiter *arbiter)
{
	struct ticket_set holders = {0}, foreground = {0}, ahead = {0}, ahead_unstalled = {0};
	struct ticket *ticket;

	TAILQ_FOREACH(ticket, &arbiter->tickets, link) {
		if (ticket->state != TICKET_WAITING)
			set_add(&holders, ticket);
		if (!is_background(ticket) && !ticket->closing)
			set_add(&foreground, ticket);
	}

	TAILQ_FOREACH(ticket, &arbiter->tickets, link) {
		bool waits = is_waiter(ticket);

		ticket->position = waits ? 1 + count_conflicts(ticket, &ahead) : 0;
		ticket->stalled = waits && is_background(ticket) && !ticket->admitted &&
				  count_conflicts(ticket, &foreground) > 0;
		ticket->is_first =
			waits && !ticket->stalled && count_conflicts(ticket, &ahead_unstalled) == 0;
		ticket->grantable = ticket->is_first && count_conflicts(ticket, &holders) == 0;
		ticket->has_waited |= waits && !ticket->grantable;
		if (waits)
			set_add(&ahead, ticket);
		if (waits && !ticket->stalled)
			set_add(&ahead_unstalled, ticket);
	}
}

/* A background waiter claims its sinks only when it can have them all, so that nobody yields in vain. */
static void find_claimants(const struct arbiter *arbiter, struct ticket_set *claimants)
{
	struct ticket_set staying = {0}, staying_for_short = {0};
	const struct ticket *ticket;

	TAILQ_FOREACH(ticket, &arbiter->tickets, link) {
		if (ticket->state != TICKET_WAITING && !gives_way(ticket, false))
			set_add(&staying, ticket);
		if (ticket->state != TICKET_WAITING && !gives_way(ticket, true))
			set_add(&staying_for_short, ticket);
	}

	TAILQ_FOREACH(ticket, &arbiter->tickets, link) {
		const struct ticket_set *obstacles = is_short(ticket) ? &staying_for_short : &staying;

		if (is_background(ticket) ? ticket->is_first && count_conflicts(ticket, obstacles) == 0
					  : is_waiter(ticket))
			set_add(claimants, ticket);
	}
}

static void settle(struct arbiter *arbiter)
{
	struct ticket_set claimants = {0};
	struct ticket *ticket;

	settle_queue(arbiter);
	find_claimants(arbiter, &claimants);
	TAILQ_FOREACH(ticket, &arbiter->tickets, link)
		if (ticket->state == TICKET_HOLDING && !ticket->closing)
			settle_holder(ticket, &claimants);
}

static void advance_time(struct arbiter *arbiter, uint64_t now)
{
	struct ticket *ticket;
	bool changed = false;

	arbiter->now = now;
	TAILQ_FOREACH(ticket, &arbiter->tickets, link)
		if (turn_deadline(ticket) <= now) {
			ticket->turn = TURN_OVER;
			changed = true;
		}
	if (changed)
		settle(arbiter);
}

int arbiter_new(struct arbiter **ret)
{
	struct arbiter *arbiter = calloc(1, sizeof(*arbiter));

	if (!arbiter)
		return -ENOMEM;
	TAILQ_INIT(&arbiter->tickets);
	*ret = arbiter;
	return 0;
}

struct arbiter *arbiter_free(struct arbiter *arbiter)
{
	assert(!arbiter || TAILQ_EMPTY(&arbiter->tickets));
	free(arbiter);
	return NULL;
}

static int find_free_slot(const struct arbiter *arbiter)
{
	for (size_t i = 0; i < ELEMENTSOF(arbiter->slots.words); i++)
		if (arbiter->slots.words[i] != UINT64_MAX)
			return (int)i * 64 + __builtin_ctzll(~arbiter->slots.words[i]);
	return -EDQUOT;
}

static void join(struct arbiter *arbiter, struct ticket *ticket)
{
	struct ticket *other;

	TAILQ_FOREACH(other, &arbiter->tickets, link)
		if (conflicts(ticket, other))
			set_add(&other->conflicts, ticket);
	set_add(&arbiter->slots, ticket);
	arbiter->n_words = MAX(arbiter->n_words, ticket->slot / 64 + 1);
	enqueue(ticket);
	settle(arbiter);
}

int arbiter_submit(struct arbiter *arbiter, const struct ticket_request *request, uint64_t now,
		   struct ticket **ret, struct lease **ret_blocker)
{
	const struct ticket *other;

	int slot = find_free_slot(arbiter);
	if (slot < 0)
		return slot;
	struct ticket *ticket = malloc(sizeof(*ticket));
	if (!ticket)
		return -ENOMEM;
	*ticket = (struct ticket){
		.arbiter = arbiter,
		.slot = (unsigned)slot,
		.serial = arbiter->next_serial++,
		.request = *request,
		.deadline = request->wait_usec > 0 ? add_saturating(now, request->wait_usec) : USEC_INFINITY,
		.contested_since = USEC_INFINITY,
	};
	TAILQ_FOREACH(other, &arbiter->tickets, link)
		if (claim_conflict(request->claim, other->request.claim) != CONFLICT_NONE)
			set_add(&ticket->conflicts, other);

	advance_time(arbiter, now);
	const struct ticket *blocker = find_blocker(ticket);
	if (ret_blocker)
		*ret_blocker = blocker ? blocker->request.lease : NULL;
	if (blocker && request->wait_usec == 0) {
		free(ticket);
		return -EBUSY;
	}

	ticket->admitted = request->wait_usec == 0;
	join(arbiter, ticket);
	*ret = ticket;
	return 0;
}

struct ticket_place ticket_place(const struct ticket *ticket)
{
	return (struct ticket_place){
		.serial = ticket->serial,
		.goes_first =
			ticket->state == TICKET_WAITING ? ticket->admitted : ticket->state == TICKET_HOLDING,
		.was_granted = ticket->was_granted,
		.has_waited = ticket->has_waited,
		.deadline = ticket->deadline,
		.duration_usec = ticket->request.duration_usec,
		.contested_since = ticket->contested_since,
	};
}

int arbiter_resubmit(struct arbiter *arbiter, const struct ticket_request *request,
		     const struct ticket_place *place, uint64_t now, struct ticket **ret)
{
	struct ticket_request patient = *request;

	patient.wait_usec = USEC_INFINITY;
	int r = arbiter_submit(arbiter, &patient, now, ret, NULL);
	if (r < 0)
		return r;

	struct ticket *ticket = *ret;
	ticket->request.wait_usec = request->wait_usec;
	ticket->request.duration_usec = place->duration_usec;
	ticket->serial = place->serial;
	ticket->admitted = place->goes_first;
	ticket->was_granted = place->was_granted;
	ticket->has_waited = place->has_waited;
	ticket->deadline = place->deadline;
	ticket->contested_since = place->contested_since;
	arbiter->next_serial = MAX(arbiter->next_serial, place->serial + 1);
	TAILQ_REMOVE(&arbiter->tickets, ticket, link);
	enqueue(ticket);
	settle(arbiter);
	return 0;
}

static bool choose_action(const struct ticket *ticket, uint64_t now, enum action_kind *ret)
{
	bool due = ticket_deadline(ticket) <= now;

	if (ticket->closing)
		return false;
	if (due && ticket->was_granted)
		*ret = ACTION_EXPIRE;
	else if (ticket->grantable)
		*ret = ACTION_GRANT;
	else if (due)
		*ret = ACTION_TIME_OUT;
	else if (ticket->state == TICKET_HOLDING && ticket->must_yield)
		*ret = ACTION_YIELD;
	else
		return false;
	return true;
}

static void apply_action(struct ticket *ticket, enum action_kind kind, uint64_t now)
{
	switch (kind) {
	case ACTION_GRANT:
		ticket->state = TICKET_HOLDING;
		ticket->turn = TURN_OPENING;
		ticket->turn_end = add_saturating(now, MAX(turn_length(ticket), TURN_OPENING_USEC));
		if (!ticket->was_granted)
			ticket->deadline = add_saturating(now, ticket->request.duration_usec);
		ticket->was_granted = true;
		break;
	case ACTION_YIELD:
		ticket->state = TICKET_YIELDING;
		break;
	case ACTION_TIME_OUT:
	case ACTION_EXPIRE:
		ticket->closing = true;
		break;
	}
	settle(ticket->arbiter);
}

static bool act_on_first(struct arbiter *arbiter, bool waiters, struct action *ret)
{
	struct ticket *ticket;

	TAILQ_FOREACH(ticket, &arbiter->tickets, link)
		if (is_waiter(ticket) == waiters && choose_action(ticket, arbiter->now, &ret->kind)) {
			ret->lease = ticket->request.lease;
			apply_action(ticket, ret->kind, arbiter->now);
			return true;
		}
	return false;
}

bool arbiter_next_action(struct arbiter *arbiter, uint64_t now, struct action *ret)
{
	advance_time(arbiter, now);
	/* Waiters first, so that no holder loses its lease to one whose time is up. */
	return act_on_first(arbiter, true, ret) || act_on_first(arbiter, false, ret);
}

uint64_t arbiter_next_wakeup(const struct arbiter *arbiter)
{
	uint64_t wakeup = USEC_INFINITY;
	const struct ticket *ticket;

	TAILQ_FOREACH(ticket, &arbiter->tickets, link)
		if (!ticket->closing) {
			wakeup = MIN(wakeup, ticket_deadline(ticket));
			wakeup = MIN(wakeup, turn_deadline(ticket));
		}
	return wakeup;
}

void ticket_close(struct ticket *ticket)
{
	ticket->closing = true;
	settle(ticket->arbiter);
}

struct ticket *ticket_free(struct ticket *ticket)
{
	struct ticket *other;

	if (!ticket)
		return NULL;

	struct arbiter *arbiter = ticket->arbiter;
	TAILQ_REMOVE(&arbiter->tickets, ticket, link);
	TAILQ_FOREACH(other, &arbiter->tickets, link)
		set_remove(&other->conflicts, ticket);
	set_remove(&arbiter->slots, ticket);
	free(ticket);
	settle(arbiter);
	return NULL;
}

void ticket_ready(struct ticket *ticket, uint64_t now)
{
	if (ticket->turn != TURN_OPENING)
		return;
	ticket->turn = TURN_RUNNING;
	ticket->turn_end = add_saturating(now, turn_length(ticket));
}

void ticket_yielded(struct ticket *ticket)
{
	/* If it kept its place, frequent foreground leases would renew its turn before that ever ran out. */
	ticket->serial = ticket->arbiter->next_serial++;
	ticket->has_waited = true;
	ticket->state = TICKET_WAITING;
	ticket->admitted = false;
	TAILQ_REMOVE(&ticket->arbiter->tickets, ticket, link);
	enqueue(ticket);
	settle(ticket->arbiter);
}

void ticket_renew(struct ticket *ticket, uint64_t now)
{
	if (ticket->was_granted)
		ticket->deadline = add_saturating(now, ticket->request.duration_usec);
}

void ticket_set_duration(struct ticket *ticket, uint64_t duration_usec, uint64_t now)
{
	ticket->request.duration_usec = duration_usec;
	ticket_renew(ticket, now);
}

bool ticket_is_blocked(const struct ticket *ticket)
{
	return is_waiter(ticket) && find_blocker(ticket);
}

unsigned ticket_position(const struct ticket *ticket)
{
	return ticket->position;
}

uint64_t ticket_deadline(const struct ticket *ticket)
{
	return MIN(ticket->deadline, add_saturating(ticket->contested_since, ticket->request.contested_usec));
}

bool ticket_is_contested(const struct ticket *ticket)
{
	return ticket_deadline(ticket) < ticket->deadline;
}

uint64_t ticket_contested_usec(const struct ticket *ticket)
{
	return ticket->request.contested_usec;
}

const char *priority_name(enum priority priority)
{
	return priorities[priority];
}

int priority_from_name(const char *name, enum priority *ret)
{
	int index = name_lookup(priorities, ELEMENTSOF(priorities), name);

	if (index < 0)
		return -EINVAL;
	*ret = (enum priority)index;
	return 0;
}
