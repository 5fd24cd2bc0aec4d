/* SPDX-License-Identifier: MIT */
#pragma once

#include "flow/schedule.h"
#include "trace/pool.h"

enum input_state {
	INPUT_FLOWING,
	INPUT_IDLE,
	INPUT_ENDED,
};

struct sinkd_decoder {
	struct catalog catalog;
	struct input *input;
	enum input_state input_state;
	unsigned n_workers;
	struct pool *pool; /* from the first step on */
	struct schedule schedule;

	bool finished;
	struct sinkd_error failure; /* final */
	struct sinkd_decode_status status;
};
