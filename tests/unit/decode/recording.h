/* SPDX-License-Identifier: MIT */
/* Makes up streams for program.S, packet by packet, and decodes them under a decoder's promises. */
#pragma once

#include <sinkd/decode.h>

#include "array.h"

#define PID 100U
#define N_CPUS 2U

enum {
	EXCEPTION_CALL = 2,
	EXCEPTION_IRQ = 14,
};

struct recording {
	struct buffer stream;
	struct buffer trace; /* of the chunk that is being made */
};

/* The address of one of the program's labels. */
uint64_t label(const char *name);
uint32_t instruction_at(uint64_t address);
const struct buffer *program_image(void);

/* Its CPUs have an ETE each, and a tick is a nanosecond. The process PID has the program at this path. */
struct recording recording_begin(const char *path, uint32_t trcconfigr, uint32_t trcidr8);
struct sinkd_tracer recording_tracer(uint32_t cpu, uint32_t trcconfigr, uint32_t trcidr8);
void recording_map(struct recording *recording, uint64_t time, const char *path, const char *build_id);
void recording_switch(struct recording *recording, uint64_t time, uint32_t cpu, uint32_t tid);
void recording_fork(struct recording *recording, uint64_t time, uint32_t child);
void recording_chunk(struct recording *recording, uint64_t time, uint32_t cpu);
void recording_gap(struct recording *recording);
/* Ends and frees it, and gives a file that holds it. */
int recording_finish(struct recording *recording);

#define put_bytes(recording, ...) \
	buffer_append(&(recording)->trace, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
void put_sync(struct recording *recording);
/* Trace On, an address with a context, and a timestamp. The thread or the time is left out if it is 0. */
void put_start(struct recording *recording, uint64_t address, uint32_t tid, uint64_t time);
void put_atoms(struct recording *recording, const char *atoms); /* "E" is taken, and "N" is not */
void put_address(struct recording *recording, uint8_t header, uint64_t address);
void put_target(struct recording *recording,
		uint64_t address); /* of a taken indirect branch, with its atom */
void put_timestamp(struct recording *recording, uint64_t time);
void put_exception(struct recording *recording, unsigned number, uint64_t address);

/* Aborts if the events or the profile break a promise of <sinkd/decode.h>. Gives the last step's result. */
int decode_checked(struct sinkd_decoder *decoder, sinkd_trace_fn callback, void *userdata,
		   struct sinkd_error *error);
