/* SPDX-License-Identifier: MIT */
/* The states of a lease, and what moves it between them. DEVELOPERS.md draws this table. */
#pragma once

enum phase {
	PHASE_NONE,        /* no lease is ever in this: the table's answer to an input that cannot happen */
	PHASE_WAITING,     /* in the arbiter's queue */
	PHASE_OPENING,     /* the sinks are its own, and its grant is getting ready */
	PHASE_BACKING_OFF, /* the sinks are its own, but it has no grant, and will soon try again */
	PHASE_GRANTED,     /* its worker has the events open */
	PHASE_YIELDING,    /* its grant is closing, and then it queues again */
	PHASE_ENDING,      /* its grant is closing, and then it has ended */
	PHASE_ENDED,       /* only the log is left */
	PHASES,
};

/* The furthest that a lease has come. */
enum progress {
	PROGRESS_NEW,
	PROGRESS_QUEUED, /* it has had to wait, so polkit's answers to its request may be out of date */
	PROGRESS_READY,
	PROGRESS_TRACED,
};

enum input {
	INPUT_GRANT,   /* the arbiter gives it the sinks */
	INPUT_READY,   /* its worker has opened the events */
	INPUT_BLOCKED, /* its grant has gone, for a reason that a new one may get past */
	INPUT_RETRY,   /* it is time to try those sinks again */
	INPUT_YIELD,   /* the arbiter wants the sinks for a lease of higher priority */
	INPUT_END,     /* anything that ends a lease */
	INPUT_CLOSED,  /* the grant that it asked to close has gone */
	INPUTS,
};

enum phase phase_after(enum phase phase, enum input input);
