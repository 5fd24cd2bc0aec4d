/* SPDX-License-Identifier: MIT */
/* The profiler's view of the binaries: their code, and a count of instructions for each function. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct binary;

/* Loads each file once. One that cannot be read has no code and no functions. */
struct binary *binary_get(const char *path);

/* Both take an offset in the file. */
size_t binary_read(const struct binary *binary, uint64_t offset, uint8_t *bytes, size_t size);
void binary_count(struct binary *binary, uint64_t offset, uint64_t instructions);

void print_hottest(size_t limit);
