/* SPDX-License-Identifier: MIT */
/* Turns ETMv4 and ETE packets into elements. The only user of OpenCSD. */
#pragma once

#include <sinkd/decode.h>

#include "elements.h"

/* For one thread at a time. */
struct packet_parser;

/* NULL without memory. */
struct packet_parser *packet_parser_new(void);
void packet_parser_free(struct packet_parser *parser);

/* Appends the elements of one CPU's bare trace. A lack of memory is left in the buffer. */
void packet_parser_run(struct packet_parser *parser, const struct sinkd_tracer *tracer, const uint8_t *trace,
		       size_t size, struct buffer *elements);
