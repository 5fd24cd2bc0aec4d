/* SPDX-License-Identifier: MIT */
#include "problems.h"

static const struct {
	const char *name;
	const char *message;
} kinds[PROBLEM_KINDS] = {
	[SINKD_PROBLEM_NONE] = {"none", ""},
	[SINKD_PROBLEM_MISSING_BINARY] = {"missing-binary", ""},
	[SINKD_PROBLEM_CHANGED_BINARY] = {"changed-binary", ""},
	[SINKD_PROBLEM_JIT_CODE] = {"jit-code", "code ran in anonymous memory, which no file holds"},
	[SINKD_PROBLEM_UNMAPPED_CODE] = {"unmapped-code",
					 "a thread went to an address where no code was mapped"},
	[SINKD_PROBLEM_KERNEL_CODE] = {"kernel-code", "the kernel's own trace is left out"},
	[SINKD_PROBLEM_UNSUPPORTED] = {"unsupported",
				       "the trace is of 32-bit code, or of a kind that is not decoded"},
	[SINKD_PROBLEM_LOST_TRACE] = {"lost-trace", "the recording lost trace while a thread may have run"},
	[SINKD_PROBLEM_UNTRACED] = {"untraced", "a thread ran on while it was not traced"},
	[SINKD_PROBLEM_OVERFLOW] = {"overflow", "a tracer made trace faster than it could send it"},
	[SINKD_PROBLEM_BAD_TRACE] = {"bad-trace", "the trace has damaged packets"},
	[SINKD_PROBLEM_CODE_MISMATCH] =
		{"code-mismatch", "the trace does not fit the code, which may have been changed or patched"},
	[SINKD_PROBLEM_STACK_SWITCH] = {"stack-switch",
					"a thread jumped to a frame that was not on its known stack"},
	[SINKD_PROBLEM_AMBIGUOUS_MAPPING] =
		{"ambiguous-mapping",
		 "a binary took another's address at a point that the trace cannot date, so the two may be confused"},
};

const char *sinkd_problem_kind_name(enum sinkd_problem_kind kind)
{
	return (size_t)kind < ELEMENTSOF(kinds) ? kinds[kind].name : "unknown";
}

void problems_init(struct problems *problems)
{
	for (enum sinkd_problem_kind kind = 0; kind < PROBLEM_KINDS; kind++)
		problems->general[kind] =
			(struct sinkd_problem){.kind = kind, .message = kinds[kind].message};
}

void problems_done(struct problems *problems)
{
	buffer_done(&problems->met);
}

struct sinkd_problem *problems_count(struct problems *problems, struct sinkd_problem *problem)
{
	if (problem->count++ == 0)
		array_append_pointer(&problems->met, problem);
	return problem;
}

struct sinkd_problem *problems_count_kind(struct problems *problems, enum sinkd_problem_kind kind)
{
	return problems_count(problems, &problems->general[kind]);
}
