/* QEMU fires the guest's timers from its main thread, which a busy host may leave waiting for tens of
 * milliseconds. A traced task would run on meanwhile and fill its sink, past a timer that real hardware
 * delivers on time. So a CPU that makes trace also fires the timers that are due. */
#pragma once

/* Call it on the CPU's own thread, for each block that its tracer sees. */
void timers_count_block(void);
