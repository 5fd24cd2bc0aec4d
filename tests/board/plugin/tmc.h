/* The Trace Memory Controller: an ETR, which writes to system RAM, or an ETF, which either keeps trace
 * in its own SRAM or passes it on. */
#pragma once

#include <stdint.h>

enum {
	FRAME_SIZE = 16,
	TMC_READ_DATA = 0x10, /* the only register that a load changes */
};

struct tmc;

struct tmc *tmc_new_etr(unsigned slot);
struct tmc *tmc_new_etf(unsigned slot, struct tmc *downstream);

void tmc_accept(struct tmc *tmc, const uint8_t frame[FRAME_SIZE]);
void tmc_written(struct tmc *tmc, unsigned offset);
void tmc_data_read(struct tmc *tmc);
