/* SPDX-License-Identifier: MIT */
#include "sharers.h"

struct sharer {
	TAILQ_ENTRY(sharer) link;
	struct sharers *sharers;
	struct delivery *delivery;
	struct caller_watch watch;
	struct permit permit;
	bool has_duration; /* it asked for the same as the owner did */
};

static void sharer_free(struct sharer *sharer)
{
	TAILQ_REMOVE(sharer->sharers, sharer, link);
	caller_unwatch(&sharer->watch);
	free(sharer);
}

/* A sharer's pipes may outlive its connection, but nobody is left to recheck, so they end here. */
static void on_caller_changed(struct caller_watch *watch)
{
	struct sharer *sharer = container_of(watch, struct sharer, watch);

	if (caller_state(watch->caller) != CALLER_GONE)
		return;
	delivery_finish(sharer->delivery, watch->caller,
			&(struct stream_end){.message = "the program that shared the session has gone",
					     .cut_short = true});
	sharer_free(sharer);
}

bool sharers_include(const struct sharers *sharers, const struct caller *caller)
{
	const struct sharer *sharer;

	TAILQ_FOREACH(sharer, sharers, link)
		if (sharer->watch.caller == caller)
			return true;
	return false;
}

int sharers_add(struct sharers *sharers, struct delivery *delivery, const struct application *application)
{
	if (sharers_include(sharers, application->caller))
		return 0;

	struct sharer *sharer = malloc(sizeof(*sharer));
	if (!sharer)
		return -ENOMEM;
	*sharer = (struct sharer){.sharers = sharers,
				  .delivery = delivery,
				  .permit = *application->permit,
				  .has_duration = application->terms->duration_usec > 0};
	caller_watch(application->caller, &sharer->watch, on_caller_changed);
	TAILQ_INSERT_TAIL(sharers, sharer, link);
	return 0;
}

void sharers_recheck(struct sharers *sharers, const struct permit *session)
{
	static const struct stream_end end = {
		SINKD_REASON_ACCESS_LOST,
		"the shared session now covers tasks that need an admin's authority", true};

	TAILQ_FOREACH_SAFE(sharer, sharers, link)
		if (!permit_may_read(&sharer->permit, session)) {
			delivery_finish(sharer->delivery, sharer->watch.caller, &end);
			sharer_free(sharer);
		}
}

void sharers_cut_short(struct sharers *sharers, enum sinkd_reason reason)
{
	const struct stream_end end = {reason, "its owner ended the shared session", true};
	struct sharer *sharer;

	TAILQ_FOREACH(sharer, sharers, link)
		if (reason != SINKD_REASON_EXPIRED || !sharer->has_duration)
			delivery_finish(sharer->delivery, sharer->watch.caller, &end);
}

void sharers_done(struct sharers *sharers)
{
	TAILQ_FOREACH_SAFE(sharer, sharers, link)
		sharer_free(sharer);
}
