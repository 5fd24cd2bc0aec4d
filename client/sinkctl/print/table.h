/* SPDX-License-Identifier: MIT */
/* Columns that are as wide as their widest cell. */
#pragma once

#include "buffer.h"

#define TABLE_COLUMNS_MAX 12

struct table {
	size_t n_columns;
	size_t n_cells;
	size_t widths[TABLE_COLUMNS_MAX];
	struct buffer cells; /* strings, back to back */
};

/* Adds the next cell, made printable. Rows fill from left to right. */
void table_add(struct table *table, const char *format, ...) _printf_(2, 3);

/* 0 or -ENOMEM. */
int table_print(const struct table *table, FILE *file);

void table_done(struct table *table);
