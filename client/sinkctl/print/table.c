/* SPDX-License-Identifier: MIT */
#include "table.h"

#include <stdarg.h>
#include <wchar.h>

#include "text.h"

#define CELL_MAX 512
#define GUTTER 2

/* In terminal columns, as far as the locale knows them. */
static size_t text_width(const char *text)
{
	wchar_t wide[CELL_MAX];
	size_t length = mbstowcs(wide, text, ELEMENTSOF(wide));
	int width = length < ELEMENTSOF(wide) ? wcswidth(wide, length) : -1;

	return width >= 0 ? (size_t)width : strlen(text);
}

void table_add(struct table *table, const char *format, ...)
{
	size_t *width = &table->widths[table->n_cells++ % table->n_columns];
	char raw[CELL_MAX], cell[CELL_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	text_escape(cell, sizeof(cell), raw);
	buffer_append(&table->cells, cell, strlen(cell) + 1);
	*width = MAX(*width, text_width(cell));
}

int table_print(const struct table *table, FILE *file)
{
	const char *cell = (const char *)table->cells.data;

	if (table->cells.error < 0)
		return table->cells.error;

	for (size_t i = 0; i < table->n_cells; i++, cell += strlen(cell) + 1) {
		size_t column = i % table->n_columns;

		if (column + 1 == table->n_columns)
			(void)fprintf(file, "%s\n", cell);
		else
			(void)fprintf(file, "%s%*s", cell,
				      (int)(table->widths[column] - text_width(cell) + GUTTER), "");
	}
	return 0;
}

void table_done(struct table *table)
{
	buffer_done(&table->cells);
}
