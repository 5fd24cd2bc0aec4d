/* A CPU that spins on a kernel lock waits for another CPU, whose thread the host may not be running. QEMU
 * treats WFE and YIELD as NOPs, so the waiter would burn the very time that the other needs. This makes it
 * sleep. */
#pragma once

#include "qemu.h"

/* Call it for each kernel block as that is translated. */
void spin_watch(struct qemu_block *block);
