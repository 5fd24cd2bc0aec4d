/* SPDX-License-Identifier: MIT */
/* Finds the files that a recording names. */
#pragma once

#include "code.h"

/* Sets the binary's fd, unless it has one, and its file. On failure, its problem says why. */
bool files_find_binary(struct binary *binary);

/* An fd of the file with this binary's symbols and lines, or a negative errno. */
int files_find_debug(const struct binary *binary);

/* For a process that runs on this machine now, perhaps in a container with files of its own. */
void files_take_from_process(struct binary *binary, uint32_t pid);

/* For the vdso, which has no file. */
void files_take_image(struct binary *binary, const uint8_t *image, size_t size);
