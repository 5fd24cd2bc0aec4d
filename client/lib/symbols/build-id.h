/* SPDX-License-Identifier: MIT */
#pragma once

#include "records.h"

struct build_id {
	uint8_t size; /* 0 for none */
	uint8_t bytes[BUILD_ID_MAX];
};

#define BUILD_ID_TEXT_MAX (2 * BUILD_ID_MAX + 1)

struct build_id build_id_of_file(int fd);
struct build_id build_id_of_image(const struct buffer *image);
/* From ELF notes, back to back. */
struct build_id build_id_of_notes(struct frame_cursor notes);
struct build_id build_id_of_mapping(const struct sinkd_mapping *mapping);

bool build_id_equal(struct build_id a, struct build_id b);
const char *build_id_format(struct build_id id, char buffer[static BUILD_ID_TEXT_MAX]);

/* For a path that cannot be trusted: a device or FIFO is never opened. A negative errno on failure. */
int open_regular_file(int dir_fd, const char *path);
