/* Armv8.4's trace filter register. With it, the kernel can forbid a CPU's tracer to trace a level, and knows
 * that the timestamps are its own counter's, so that perf turns them into the kernel's time. */
#pragma once

#include "etm.h"
#include "internals.h"

/* Call it on the CPU's thread, before that runs. `changed` follows each change to what may be traced. */
void trfcr_add(struct core *core, unsigned index, struct etm *etm, void (*changed)(unsigned index));
