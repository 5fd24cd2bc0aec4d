libsinkd-decode(3)

# NAME

libsinkd-decode - turn Arm CoreSight trace into branches, calls and call trees

# SYNOPSIS

*#include <sinkd/decode.h>*

Compile and link with *pkg-config --cflags --libs sinkd-decode*, or in CMake
with *find_package(sinkd-decode)* and the target *sinkd::decode*.

# DESCRIPTION

libsinkd-decode reads ETMv4 and ETE trace of 64-bit user code: from a live
reader of *libsinkd*(3), from a saved stream, or from a perf.data that
*sinkctl*(1) or *perf-record*(1) wrote. It runs on any Linux machine, and needs
neither the daemon nor privileges. The header documents every function and
structure.

The conventions of *libsinkd*(3) hold. In addition, a decoder parses trace on
threads of its own, though callbacks run on the caller's. Its threads,
functions, binaries and problems keep their addresses until it is freed, and
each has an index for the caller's own tables. Every string is printable UTF-8.

## Decoding

*sinkd_decoder_new*(), *sinkd_decoder_new_from_reader*(), *sinkd_decoder_free*()
	Make a decoder for an fd or for a reader. A perf.data must be a regular
	file.

*sinkd_decoder_set_symfs*(), *sinkd_decoder_set_workers*()
	Choose where binaries are, and how many threads are started.

*sinkd_decoder_step*()
	Decodes about one chunk, and returns 1 until the end. With a non-blocking
	fd it fails with *SINKD_ERROR_AGAIN* when it has caught up; poll the fd and
	call it again. To cancel, stop calling it.

*sinkd_decoder_get_status*()
	The progress, the threads that have run, the quality of the times, the
	trigger that kept the recording, and the problems: what could not be decoded,
	and why.

## Results

*sinkd_decoder_get_profile*(), *sinkd_profile_free*()
	A copy of the call tree so far, of one thread or of all, with each
	function's calls and its self and total instructions.

*sinkd_decoder_set_callback*()
	Reports each thread's events in order, with their times: ranges of
	instructions, taken branches, frames that are entered and left, exceptions
	and gaps. Every frame that is entered is left. After a gap the stack starts
	afresh, and events say that its callers are unknown.

*sinkd_binary_find_line*(), *sinkd_binary_list_lines*(), *sinkd_binary_list_functions*()
	Source lines and functions, from the binary or from its debug file.

*sinkd_problem_kind_name*(), *sinkd_trace_reason_name*()
	Names for two enumerations.

# FILES

A binary is looked for at its own path, below the symfs folder if one is set,
and then in perf's build-id cache, _~/.debug_. For a live reader it is first
looked for through the traced process, which finds a container's files. A file
with another build-id is never used.

A debug file is looked for in _/usr/lib/debug/.build-id_, in the cache, and
where the binary's _.gnu_debuglink_ says.

# NOTES

The library turns off OpenCSD's default error log for the whole process, since
that log is not safe for threads.

# EXAMPLE

```
struct sinkd_decoder *decoder;
struct sinkd_profile *profile;
struct sinkd_error error;
int r;

if (sinkd_decoder_new(fd, &decoder, &error) < 0)
	errx(1, "%s", error.message);
while ((r = sinkd_decoder_step(decoder, &error)) > 0)
	continue;
if (r < 0 || sinkd_decoder_get_profile(decoder, NULL, &profile, &error) < 0)
	errx(1, "%s", error.message);

for (size_t i = 0; i < profile->n_functions; i++)
	printf("%" PRIu64 " %s\\n", profile->functions[i]->calls,
	       profile->functions[i]->function->name);
sinkd_profile_free(profile);
sinkd_decoder_free(decoder);
```

# SEE ALSO

*libsinkd*(3), *sinkctl*(1), and _decoding.md_ in sinkd's documentation.
