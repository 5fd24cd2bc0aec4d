/* SPDX-License-Identifier: MIT */
#include "phase.h"

/* An entry that names its own row is an input that comes too late to matter. */
static const enum phase transitions[PHASES][INPUTS] = {
	[PHASE_WAITING] = {[INPUT_GRANT] = PHASE_OPENING, [INPUT_END] = PHASE_ENDED},
	[PHASE_OPENING] = {[INPUT_READY] = PHASE_GRANTED,
			   [INPUT_BLOCKED] = PHASE_BACKING_OFF,
			   [INPUT_YIELD] = PHASE_YIELDING,
			   [INPUT_END] = PHASE_ENDING},
	[PHASE_BACKING_OFF] =
		{[INPUT_RETRY] = PHASE_OPENING, [INPUT_YIELD] = PHASE_WAITING, [INPUT_END] = PHASE_ENDED},
	[PHASE_GRANTED] = {[INPUT_BLOCKED] = PHASE_BACKING_OFF,
			   [INPUT_YIELD] = PHASE_YIELDING,
			   [INPUT_END] = PHASE_ENDING},
	[PHASE_YIELDING] =
		{[INPUT_READY] = PHASE_YIELDING, [INPUT_END] = PHASE_ENDING, [INPUT_CLOSED] = PHASE_WAITING},
	[PHASE_ENDING] =
		{[INPUT_READY] = PHASE_ENDING, [INPUT_END] = PHASE_ENDING, [INPUT_CLOSED] = PHASE_ENDED},
	[PHASE_ENDED] = {[INPUT_END] = PHASE_ENDED},
};

enum phase phase_after(enum phase phase, enum input input)
{
	return transitions[phase][input];
}
