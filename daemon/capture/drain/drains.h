/* SPDX-License-Identifier: MIT */
/* All of a session's drains: one for each strategy in use, shared by the sinks that use it. */
#pragma once

#include "collect.h"

struct drains;

/* It may open events, so the caller must still have the capability for that. */
int drains_new(struct collector *collector, bool may_brake, struct drains **ret, struct failure *failure);
void drains_free(struct drains *drains);

/* When drains_tick is next due, on CLOCK_MONOTONIC. UINT64_MAX if not before a record comes. */
uint64_t drains_next_due(const struct drains *drains);

/* When to look whether the target has woken, if its records do not wake the worker. Or UINT64_MAX. */
uint64_t drains_next_look(const struct drains *drains);

/* Starts the periods afresh, after a time in which nothing was traced. */
void drains_reset_timers(struct drains *drains);

/* Call these before and after the session is started or stopped, the second even if that has failed. */
int drains_before_switch(struct drains *drains);
int drains_after_switch(struct drains *drains);

/* Collects, runs the drains that are due, and turns on the events that a truncation has turned off. */
int drains_tick(struct drains *drains);

/* Collects all that has run so far, whatever the drain mode. */
int drains_flush(struct drains *drains);
