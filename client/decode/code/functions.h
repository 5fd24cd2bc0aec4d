/* SPDX-License-Identifier: MIT */
/* Divides a binary's code into functions, by its symbols and, where it is stripped, its unwind table. */
#pragma once

#include "code.h"

/* 0 or -ENOMEM. */
int functions_load(struct binary *binary);

/* The function at an address within the binary's segments, with its name and its number. */
struct function *functions_find(struct binary *binary, uint64_t address);
