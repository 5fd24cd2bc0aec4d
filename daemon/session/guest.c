/* SPDX-License-Identifier: MIT */
/* Sharing by equality: a caller who could have made the very same request reads the one that is running. */
#include "internal.h"

static struct guest *find_guest(const struct lease *lease, const struct caller *caller)
{
	struct guest *guest;

	TAILQ_FOREACH(guest, &lease->guests, link)
		if (guest->watch.caller == caller)
			return guest;
	return NULL;
}

static void guest_free(struct guest *guest)
{
	TAILQ_REMOVE(&guest->lease->guests, guest, link);
	caller_unwatch(&guest->watch);
	free(guest);
}

/* Its pipes may live on, but there is no longer anyone to recheck, so they end here. */
static void on_guest_left(struct caller_watch *watch)
{
	struct guest *guest = container_of(watch, struct guest, watch);

	if (caller_state(watch->caller) != CALLER_GONE)
		return;
	delivery_finish(&guest->lease->delivery, watch->caller, SINKD_REASON_NONE, NULL);
	guest_free(guest);
}

static bool is_joinable(const struct lease *lease)
{
	/* Sharers that set out together meet here, before the first of them has called Start. */
	bool about_to_start = lease->terms.share && !lease->has_traced;

	return (lease->phase == PHASE_GRANTED || lease->phase == PHASE_OPENING) &&
	       (lease->started || about_to_start);
}

static bool terms_suit(const struct lease_terms *wanted, const struct lease_terms *actual)
{
	return actual->priority >= wanted->priority &&
	       (wanted->duration_usec == 0 || wanted->duration_usec == actual->duration_usec) &&
	       (wanted->log_size == 0 || wanted->log_size == actual->log_size) &&
	       wanted->max_bytes == actual->max_bytes;
}

struct lease *broker_find_shared(const struct broker *broker, const struct application *application)
{
	struct lease *lease;

	TAILQ_FOREACH(lease, &broker->leases, link)
		if (is_joinable(lease) && lease->owner != application->caller &&
		    spec_equal(&lease->spec, application->spec) &&
		    terms_suit(application->terms, &lease->terms) &&
		    permit_may_read(application->permit, &lease->permit))
			return lease;
	return NULL;
}

int lease_add_guest(struct lease *lease, const struct application *application)
{
	if (find_guest(lease, application->caller))
		return 0;

	struct guest *guest = malloc(sizeof(*guest));
	if (!guest)
		return -ENOMEM;
	*guest = (struct guest){.lease = lease, .permit = *application->permit};
	caller_watch(application->caller, &guest->watch, on_guest_left);
	TAILQ_INSERT_TAIL(&lease->guests, guest, link);
	return 0;
}

bool lease_has_guest(const struct lease *lease, const struct caller *caller)
{
	return find_guest(lease, caller) != NULL;
}

void lease_recheck_guests(struct lease *lease)
{
	TAILQ_FOREACH_SAFE(guest, &lease->guests, link)
		if (!permit_may_read(&guest->permit, &lease->permit)) {
			delivery_finish(&lease->delivery, guest->watch.caller, SINKD_REASON_ACCESS_LOST,
					"the shared session now covers tasks that need an admin's authority");
			guest_free(guest);
		}
}

void lease_drop_guests(struct lease *lease)
{
	TAILQ_FOREACH_SAFE(guest, &lease->guests, link)
		guest_free(guest);
}
