/* SPDX-License-Identifier: MIT */
/*
 * libsinkd-decode: turns CoreSight trace into each thread's branches and calls, and into a call tree.
 *
 * The rules in <sinkd/sinkd.h> hold, with these additions:
 *  - A decoder parses trace on threads of its own, which block every signal. Callbacks run on the caller's
 *    thread. A decoder and all that it gives out are for one thread at a time.
 *  - Threads, functions, binaries and problems belong to their decoder. They keep their addresses, and last
 *    until it is freed.
 *  - Every string is printable UTF-8. Other bytes in a name or a path are written as \xNN.
 */
#ifndef SINKD_DECODE_H
#define SINKD_DECODE_H

#include <sinkd/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sinkd_decoder;

/* A program or library that a traced process had mapped. */
struct sinkd_binary {
	const char *path;      /* as the process saw it */
	const char *build_id;  /* in hexadecimal, or "" */
	const char *file;      /* where it was found on this machine, or "" */
	uint64_t text_address; /* of its first executable segment */
	size_t index;          /* a decoder numbers its binaries from 0 */
};

enum sinkd_function_kind {
	SINKD_FUNCTION_NAMED = 1,       /* by a symbol */
	SINKD_FUNCTION_UNNAMED = 2,     /* stripped code, named after its binary and address */
	SINKD_FUNCTION_STUBS = 3,       /* a PLT, whose instructions count for the caller */
	SINKD_FUNCTION_UNDECODABLE = 4, /* stands for code that could not be read, such as "[jit]" */
	SINKD_FUNCTION_MARKER = 5,      /* in a call tree: "[all]", "[unknown]" or "[truncated]" */
};

struct sinkd_function {
	enum sinkd_function_kind kind;
	const char *name;                  /* demangled */
	const char *symbol;                /* as the linker knows it, or "" */
	const struct sinkd_binary *binary; /* or NULL */
	uint64_t address;                  /* in the binary, as its symbols and line tables count */
	uint64_t size;
	size_t index; /* a decoder numbers its functions from 0 */
};

/* Ids are those of the initial PID namespace. An id that is used again makes a new thread. */
struct sinkd_thread {
	uint32_t pid;
	uint32_t tid;
	const char *name; /* its latest, or "" */
	uint64_t instructions;
	uint64_t first_nsec; /* when its trace begins and, so far, ends */
	uint64_t last_nsec;
	size_t index; /* its place in the status */
};

struct sinkd_location {
	uint64_t address;                      /* in the process; 0 if only the function is known */
	uint64_t binary_address;               /* as a function's address; 0 in undecodable code */
	const struct sinkd_function *function; /* NULL if the location does not apply */
};

enum sinkd_problem_kind {
	SINKD_PROBLEM_NONE = 0,
	/* Code that could not be read. The stack survives it. */
	SINKD_PROBLEM_MISSING_BINARY = 1,
	SINKD_PROBLEM_CHANGED_BINARY = 2, /* the only file that was found has another build-id */
	SINKD_PROBLEM_JIT_CODE = 3,
	SINKD_PROBLEM_UNMAPPED_CODE = 4,
	SINKD_PROBLEM_KERNEL_CODE = 5,
	SINKD_PROBLEM_UNSUPPORTED = 6, /* 32-bit code, or a kind of trace that is not decoded */
	/* Gaps in a thread. Its callers are unknown afterwards. */
	SINKD_PROBLEM_LOST_TRACE = 7, /* the recording says so */
	SINKD_PROBLEM_UNTRACED = 8,   /* the thread's trace went on at another place than it had stopped */
	SINKD_PROBLEM_OVERFLOW = 9,   /* of the tracer's own buffer */
	SINKD_PROBLEM_BAD_TRACE = 10,
	SINKD_PROBLEM_CODE_MISMATCH = 11, /* the trace cannot have come from this code */
	SINKD_PROBLEM_STACK_SWITCH = 12,  /* a jump to a frame that is not on the stack, as by swapcontext */
	/* A binary replaced another at one address, and the trace has no exact time to say when. */
	SINKD_PROBLEM_AMBIGUOUS_MAPPING = 13,
};

/* Something that could not be decoded, and why. */
struct sinkd_problem {
	enum sinkd_problem_kind kind;
	const struct sinkd_binary *binary; /* or NULL */
	const char *message;
	uint64_t count;    /* of times that a thread met it */
	uint64_t branches; /* that were traced in code which could not be read */
};

/* These are also the bits of a callback's mask. */
enum sinkd_trace_event_type {
	SINKD_TRACE_RANGE = 0x01,  /* the instructions `from` to `to`, both included, ran in a row */
	SINKD_TRACE_BRANCH = 0x02, /* the branch at `from` was taken, to `to` */
	SINKD_TRACE_ENTER = 0x04, /* the function of `to` got a frame; `from` is its call, if there was one */
	SINKD_TRACE_LEAVE = 0x08, /* the function of `from` lost its frame. Every ENTER gets one LEAVE */
	SINKD_TRACE_EXCEPTION = 0x10, /* the thread entered the kernel, and `from` was its next instruction */
	SINKD_TRACE_GAP = 0x20,       /* the thread was last seen at `from`, and next at `to` */
};

enum sinkd_trace_reason {
	SINKD_TRACE_NO_REASON = 0,
	SINKD_TRACE_CALL = 1,   /* BRANCH and ENTER */
	SINKD_TRACE_JUMP = 2,   /* BRANCH, and ENTER by a tail call */
	SINKD_TRACE_RETURN = 3, /* BRANCH and LEAVE */
	SINKD_TRACE_SIGNAL = 4, /* ENTER of a handler */
	SINKD_TRACE_FOUND = 5,  /* ENTER of a frame whose call is not in the trace */
	/*
	 * ENTER of a caller that only this return shows. It has been there since the last FOUND at depth 1.
	 */
	SINKD_TRACE_REVEALED = 6,
	SINKD_TRACE_UNWOUND = 7,     /* LEAVE by longjmp, a C++ exception or exec */
	SINKD_TRACE_LOST = 8,        /* LEAVE at a gap, or where the trace ends */
	SINKD_TRACE_SYSTEM_CALL = 9, /* EXCEPTION, as are the rest */
	SINKD_TRACE_INTERRUPT = 10,
	SINKD_TRACE_INSTRUCTION_FAULT = 11,
	SINKD_TRACE_DATA_FAULT = 12,
	SINKD_TRACE_TRAP = 13, /* any other, such as an undefined instruction or a breakpoint */
};

/* Lasts until the callback returns. Each thread's events come in the order in which they happened. */
struct sinkd_trace_event {
	enum sinkd_trace_event_type type;
	enum sinkd_trace_reason reason;
	const struct sinkd_thread *thread;
	uint64_t time_nsec; /* on perf's clock, interpolated between timestamps; of a GAP, its end */
	struct sinkd_location from;
	struct sinkd_location to;
	uint32_t cpu;
	uint32_t depth;       /* the thread's known frames, with the one that is entered or left */
	bool callers_unknown; /* there are more frames than those */
	const struct sinkd_problem *problem; /* GAP */
	uint64_t duration_nsec;              /* GAP */
};

/* It may look up lines and functions, but must not call a sinkd_decoder function. */
typedef void (*sinkd_trace_fn)(const struct sinkd_trace_event *event, void *userdata);

/* How good the times are, for the worst chunk so far. */
enum sinkd_timing {
	SINKD_TIMING_EXACT = 0,     /* the trace has timestamps on perf's clock */
	SINKD_TIMING_ESTIMATED = 1, /* a chunk's start and end are known, and its trace is spread between */
	SINKD_TIMING_NONE = 2,      /* times only give an order */
};

/* What has been decoded so far. */
struct sinkd_decode_status {
	uint64_t bytes;       /* of trace */
	uint64_t total_bytes; /* about as many as there will be, or 0 if that is not known */
	uint64_t instructions;
	enum sinkd_completeness completeness; /* as the recording states it */
	enum sinkd_timing timing;
	const struct sinkd_thread *const *threads; /* in the order of their first instructions */
	size_t n_threads;
	const struct sinkd_problem *const *problems;
	size_t n_problems;
	/* Why the recording was kept, or NULL. sinkd puts it first, so it is there by the first event. */
	const struct sinkd_trigger *trigger;
};

/* A function, as reached by one path of calls. */
struct sinkd_call_node {
	const struct sinkd_function *function;
	uint64_t calls; /* with tail calls and signals, but not frames that were found or revealed */
	uint64_t self_instructions;
	uint64_t total_instructions;
	const struct sinkd_call_node *parent;          /* NULL for the root */
	const struct sinkd_call_node *const *children; /* by total instructions, the most first */
	size_t n_children;
};

/* A function, over all paths. Recursion counts no instruction twice. */
struct sinkd_function_counts {
	const struct sinkd_function *function;
	uint64_t calls;
	uint64_t self_instructions;
	uint64_t total_instructions;
	const struct sinkd_call_node *const
		*nodes; /* its places in the tree, whose parents are its callers */
	size_t n_nodes;
};

/* A copy of the counts, which further decoding leaves alone. Its functions are still the decoder's. */
struct sinkd_profile {
	const struct sinkd_call_node *root;                   /* "[all]" */
	const struct sinkd_function_counts *const *functions; /* by self instructions, without markers */
	size_t n_functions;
};

/* Instructions that one source line gave rise to. A line may have several such runs. */
struct sinkd_line {
	const char *file;
	uint32_t number;
	uint64_t address; /* as a function's */
	uint64_t size;    /* 0 if the compiler has merged the line into the next that is listed */
};

typedef void (*sinkd_line_fn)(const struct sinkd_line *line, void *userdata);
typedef void (*sinkd_function_fn)(const struct sinkd_function *function, void *userdata);

/* Decodes a stream from any fd, or a perf.data from a regular file. */
SINKD_PUBLIC int sinkd_decoder_new(int fd, struct sinkd_decoder **ret, struct sinkd_error *error);
/* The reader must be unread so far, be read only through the decoder, and outlive its last step. */
SINKD_PUBLIC int sinkd_decoder_new_from_reader(struct sinkd_reader *reader, struct sinkd_decoder **ret,
					       struct sinkd_error *error);
SINKD_PUBLIC void sinkd_decoder_free(struct sinkd_decoder *decoder);

/* Looks for binaries below this folder instead of below "/", and still in perf's build-id cache. */
SINKD_PUBLIC int sinkd_decoder_set_symfs(struct sinkd_decoder *decoder, const char *path,
					 struct sinkd_error *error);
/* Before the first step. 0 starts no thread. The default is one fewer than the usable CPUs, up to 15. */
SINKD_PUBLIC void sinkd_decoder_set_workers(struct sinkd_decoder *decoder, unsigned count);
/* Reports the events whose types are in the mask. NULL stops it. */
SINKD_PUBLIC void sinkd_decoder_set_callback(struct sinkd_decoder *decoder, unsigned mask,
					     sinkd_trace_fn callback, void *userdata);

/*
 * Decodes about one chunk. 1 if there may be more, and 0 at the end. It waits for input only if the fd
 * blocks; after SINKD_ERROR_AGAIN, poll the fd and call it again. Other errors are final, and come once all
 * that lay before them is decoded. A recording that was cut short is no error, but has gaps.
 */
SINKD_PUBLIC int sinkd_decoder_step(struct sinkd_decoder *decoder, struct sinkd_error *error);

/* The decoder's own, and brought up to date by each step. */
SINKD_PUBLIC const struct sinkd_decode_status *sinkd_decoder_get_status(const struct sinkd_decoder *decoder);

/* The counts so far, of one thread or, for NULL, of all. */
SINKD_PUBLIC int sinkd_decoder_get_profile(struct sinkd_decoder *decoder, const struct sinkd_thread *thread,
					   struct sinkd_profile **ret, struct sinkd_error *error);
SINKD_PUBLIC void sinkd_profile_free(struct sinkd_profile *profile);

/* NULL without a line table or a binary. The line lasts until the next call, and its file's name for good. */
SINKD_PUBLIC const struct sinkd_line *sinkd_binary_find_line(const struct sinkd_binary *binary,
							     uint64_t address);
/* Reports all of a binary's lines, or all of its named functions, whether they ran or not. */
SINKD_PUBLIC int sinkd_binary_list_lines(const struct sinkd_binary *binary, sinkd_line_fn callback,
					 void *userdata, struct sinkd_error *error);
SINKD_PUBLIC int sinkd_binary_list_functions(const struct sinkd_binary *binary, sinkd_function_fn callback,
					     void *userdata, struct sinkd_error *error);

/* Such as "missing-binary" and "system-call". A value without a name is "unknown". */
SINKD_PUBLIC const char *sinkd_problem_kind_name(enum sinkd_problem_kind kind);
SINKD_PUBLIC const char *sinkd_trace_reason_name(enum sinkd_trace_reason reason);

#ifdef __cplusplus
}
#endif

#endif
