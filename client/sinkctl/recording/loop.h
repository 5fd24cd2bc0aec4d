/* SPDX-License-Identifier: MIT */
#pragma once

#include "recording.h"

/* Saves the stream to its end, prints the summary, and waits for the command. */
void loop_run(struct recording *recording);
