/* SPDX-License-Identifier: MIT */
/* The call tree as a page, and as folded stacks. */
#include <inttypes.h>

#include "json.h"
#include "reports.h"

/* A browser takes this many with ease. Beyond it, the narrowest are left out. */
#define PAGE_NODES_MAX 200000U
#define PROFILE_PLACEHOLDER "@PROFILE@"

extern const char flamegraph_page[];
__asm__(".pushsection .rodata\n"
	"flamegraph_page:\n"
	".incbin \"" FLAMEGRAPH_PAGE "\"\n"
	".byte 0\n"
	".popsection");

struct page {
	FILE *file;
	uint64_t least_instructions;
	struct buffer numbers;   /* by a function's index: its place in the page's list, plus 1 */
	struct buffer functions; /* that list */
};

static size_t count_nodes(const struct sinkd_call_node *node, uint64_t least_instructions)
{
	size_t count = 1;

	for (size_t i = 0;
	     i < node->n_children && node->children[i]->total_instructions >= least_instructions; i++)
		count += count_nodes(node->children[i], least_instructions);
	return count;
}

static void write_nodes(struct page *page, const struct sinkd_call_node *node, unsigned depth)
{
	size_t *number = ARRAY_SLOT(size_t, &page->numbers, node->function->index);

	if (!number)
		return;
	if (*number == 0) {
		array_append_pointer(&page->functions, node->function);
		*number = ARRAY_COUNT(struct sinkd_function *, &page->functions);
	}
	(void)fprintf(page->file, "%s[%u,%zu,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", depth > 0 ? "," : "",
		      depth, *number - 1, node->total_instructions, node->self_instructions, node->calls);
	for (size_t i = 0;
	     i < node->n_children && node->children[i]->total_instructions >= page->least_instructions; i++)
		write_nodes(page, node->children[i], depth + 1);
}

static void write_functions(const struct page *page)
{
	const char *separator = "";

	ARRAY_FOREACH(const struct sinkd_function *, function, &page->functions) {
		(void)fprintf(page->file, "%s[", separator);
		json_write_string(page->file, (*function)->name);
		(void)putc(',', page->file);
		json_write_string(page->file,
				  (*function)->binary ? file_name_of((*function)->binary->path) : "");
		(void)fprintf(page->file, ",%s]",
			      (*function)->kind >= SINKD_FUNCTION_UNDECODABLE ? "false" : "true");
		separator = ",";
	}
}

static void write_profile(const struct analysis *analysis, struct page *page)
{
	const struct sinkd_decode_status *status = analysis->status;

	(void)fputs("{\"title\":", page->file);
	json_write_string(page->file, (analysis->thread ?: status->threads[0])->name);
	(void)fprintf(page->file, ",\"completeness\":\"%s\",\"least\":%" PRIu64 ",\"problems\":[",
		      sinkd_completeness_name(status->completeness), page->least_instructions);
	for (size_t i = 0; i < status->n_problems; i++) {
		(void)fputs(i > 0 ? "," : "", page->file);
		json_write_string(page->file, status->problems[i]->message);
	}
	(void)fputs("],\"nodes\":[", page->file);
	write_nodes(page, analysis->profile->root, 0);
	(void)fputs("],\"functions\":[", page->file);
	write_functions(page);
	(void)fputs("]}", page->file);
}

static void page_done(struct page *page)
{
	buffer_done(&page->numbers);
	buffer_done(&page->functions);
}

int export_flamegraph(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_(page_done) struct page page = {.file = file, .least_instructions = 1};
	const char *placeholder = strstr(flamegraph_page, PROFILE_PLACEHOLDER);

	int r = analysis_run(analysis, 0, NULL, NULL, error);
	if (r >= 0)
		r = analysis_make_profile(analysis, error);
	if (r < 0)
		return r;

	while (count_nodes(analysis->profile->root, page.least_instructions) > PAGE_NODES_MAX)
		page.least_instructions *= 2;
	(void)fwrite(flamegraph_page, 1, (size_t)(placeholder - flamegraph_page), file);
	write_profile(analysis, &page);
	(void)fputs(placeholder + strlen(PROFILE_PLACEHOLDER), file);
	return page.numbers.error < 0 || page.functions.error < 0 ? error_set_oom(error) : 0;
}

/* The format has no quoting, so a semicolon in a name is written as any other unusable byte is. */
static void append_folded_name(struct buffer *stack, const char *name)
{
	for (; *name; name++)
		buffer_append(stack, *name == ';' ? "\\x3b" : name, *name == ';' ? strlen("\\x3b") : 1);
}

static void write_folded(FILE *file, struct buffer *stack, const struct sinkd_call_node *caller)
{
	size_t size = stack->size;

	for (size_t i = 0; i < caller->n_children; i++) {
		const struct sinkd_call_node *node = caller->children[i];

		buffer_append(stack, ";", size > 0);
		append_folded_name(stack, node->function->name);
		if (node->self_instructions > 0 && stack->error == 0) {
			(void)fwrite(stack->data, 1, stack->size, file);
			(void)fprintf(file, " %" PRIu64 "\n", node->self_instructions);
		}
		write_folded(file, stack, node);
		stack->size = size;
	}
}

int export_folded(struct analysis *analysis, FILE *file, struct sinkd_error *error)
{
	_cleanup_buffer_ struct buffer stack = {0};

	int r = analysis_run(analysis, 0, NULL, NULL, error);
	if (r >= 0)
		r = analysis_make_profile(analysis, error);
	if (r < 0)
		return r;

	write_folded(file, &stack, analysis->profile->root);
	return stack.error < 0 ? error_set_oom(error) : 0;
}
