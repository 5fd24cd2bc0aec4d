#include "tmc.h"

#include <glib.h>
#include <pthread.h>
#include <string.h>

#include "component.h"

#define NO_MORE_DATA UINT32_MAX

enum {
	RSZ = 0x004,
	STS = 0x00c,
	RRD = TMC_READ_DATA,
	RRP = 0x014,
	RWP = 0x018,
	CTL = 0x020,
	MODE = 0x028,
	DBALO = 0x118,
	FFCR = 0x304,
	STOP_USEC = 0xe00, /* the board's own: how long a stop takes. board-switch sets it. */
};

enum {
	STS_FULL = 1 << 0,
	STS_READY = 1 << 2,
	CTL_CAPTURE = 1 << 0,
	MODE_HARDWARE_FIFO = 2,
	FFCR_FLUSH = 1 << 6,
	AUTHSTATUS_NONSECURE_DEBUG = 0xf,
	DEVID_ETR = 1 << 6,
	DEVID_ETF = 2 << 6,
	DEVID_64_BIT_MEMORY = 3 << 8,
	DEVID_32_BIT_DMA = 32 << 17 | 1 << 16,
	DEVID_NO_SCATTER_GATHER = 1 << 24,
	TMC_PERIPHERAL_ID = 0x000bb961,
	ETF_SIZE = 512 << 10,
};

enum tmc_state {
	TMC_STOPPED,
	TMC_CAPTURING,
	TMC_FORWARDING,
};

struct tmc {
	volatile uint32_t *registers;
	pthread_mutex_t lock;
	enum tmc_state state;
	uint8_t *sram;   /* NULL in an ETR */
	uint32_t unread; /* bytes of SRAM that RRD has yet to give */
	struct tmc *downstream;
};

static struct tmc *tmc_new(unsigned slot, uint32_t devid)
{
	struct tmc *tmc = g_new0(struct tmc, 1);

	pthread_mutex_init(&tmc->lock, NULL);
	tmc->registers = component_create(slot, TMC_PERIPHERAL_ID);
	REG(tmc, STS) = STS_READY;
	REG(tmc, AUTHSTATUS) = AUTHSTATUS_NONSECURE_DEBUG;
	REG(tmc, DEVID) = devid | DEVID_64_BIT_MEMORY;
	return tmc;
}

struct tmc *tmc_new_etr(unsigned slot)
{
	return tmc_new(slot, DEVID_ETR | DEVID_32_BIT_DMA | DEVID_NO_SCATTER_GATHER);
}

struct tmc *tmc_new_etf(unsigned slot, struct tmc *downstream)
{
	struct tmc *tmc = tmc_new(slot, DEVID_ETF);

	tmc->sram = g_malloc0(ETF_SIZE);
	tmc->downstream = downstream;
	REG(tmc, RSZ) = ETF_SIZE / 4;
	return tmc;
}

static uint32_t buffer_start(const struct tmc *tmc)
{
	return tmc->sram ? 0 : REG(tmc, DBALO);
}

static void store_frame(struct tmc *tmc, const uint8_t frame[FRAME_SIZE])
{
	uint32_t at = REG(tmc, RWP);
	uint8_t *memory = tmc->sram ? tmc->sram + at % ETF_SIZE : ram_at(at, FRAME_SIZE);

	if (!memory)
		return;
	memcpy(memory, frame, FRAME_SIZE);
	at += FRAME_SIZE;
	if (at == buffer_start(tmc) + REG(tmc, RSZ) * 4) {
		at = buffer_start(tmc);
		REG(tmc, STS) |= STS_FULL;
	}
	REG(tmc, RWP) = at;
	if (REG(tmc, STS) & STS_FULL)
		REG(tmc, RRP) = at;
}

void tmc_accept(struct tmc *tmc, const uint8_t frame[FRAME_SIZE])
{
	while (tmc) {
		struct tmc *next = NULL;

		pthread_mutex_lock(&tmc->lock);
		if (tmc->state == TMC_CAPTURING)
			store_frame(tmc, frame);
		else if (tmc->state == TMC_FORWARDING)
			next = tmc->downstream;
		pthread_mutex_unlock(&tmc->lock);
		tmc = next;
	}
}

/* The plugin sees a load only after it has happened, so RRD must already hold the next word. */
static void offer_word(struct tmc *tmc)
{
	uint32_t word = NO_MORE_DATA;

	if (tmc->unread)
		memcpy(&word, tmc->sram + (REG(tmc, RRP) % ETF_SIZE & ~3U), sizeof(word));
	REG(tmc, RRD) = word;
}

static void begin_reading(struct tmc *tmc)
{
	if (!tmc->sram)
		return;
	tmc->unread = (REG(tmc, RWP) - REG(tmc, RRP)) % ETF_SIZE;
	if (!tmc->unread && REG(tmc, STS) & STS_FULL)
		tmc->unread = ETF_SIZE;
	offer_word(tmc);
}

void tmc_data_read(struct tmc *tmc)
{
	if (tmc->unread < 4)
		return;
	tmc->unread -= 4;
	REG(tmc, RRP) = (REG(tmc, RRP) + 4) % ETF_SIZE;
	offer_word(tmc);
}

static void start(struct tmc *tmc)
{
	REG(tmc, RRP) = REG(tmc, RWP) = buffer_start(tmc);
	REG(tmc, STS) = 0;
	tmc->state = REG(tmc, MODE) == MODE_HARDWARE_FIFO ? TMC_FORWARDING : TMC_CAPTURING;
}

static void stop(struct tmc *tmc)
{
	REG(tmc, FFCR) &= ~(uint32_t)FFCR_FLUSH;
	REG(tmc, STS) |= STS_READY;
	if (tmc->state == TMC_CAPTURING)
		begin_reading(tmc);
	tmc->state = TMC_STOPPED;
}

void tmc_written(struct tmc *tmc, unsigned offset)
{
	uint32_t stall_usec = 0;

	pthread_mutex_lock(&tmc->lock);
	if (offset == CTL && REG(tmc, CTL) & CTL_CAPTURE) {
		start(tmc);
	} else if (offset == CTL || (offset == FFCR && REG(tmc, FFCR) & FFCR_FLUSH)) {
		stall_usec = tmc->state == TMC_CAPTURING ? REG(tmc, STOP_USEC) : 0;
		stop(tmc);
	} else if (offset == RRP) {
		begin_reading(tmc);
	}
	pthread_mutex_unlock(&tmc->lock);
	if (stall_usec)
		g_usleep(stall_usec);
}
