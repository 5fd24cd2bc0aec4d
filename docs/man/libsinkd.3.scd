libsinkd(3)

# NAME

libsinkd - lease Arm CoreSight sinks, read their trace and write perf.data

# SYNOPSIS

*#include <sinkd/sinkd.h>*

cc ... $(*pkg-config --cflags --libs sinkd*)

With CMake, *find_package(sinkd)* gives the target *sinkd::sinkd*.

# DESCRIPTION

libsinkd is the client of *sinkd*(8). It starts no thread, handles no signal,
prints nothing and never exits. Its headers describe each function.

What comes back through a non-const pointer is the caller's, to be given to the
matching *\_free* function, in any order. Strings and file descriptors that are
passed in are copied. A client, with its leases and calls, is for one thread at
a time.

## Clients

*sinkd_client_new*() connects to the system bus. *sinkd_get_status*() lists
sinks and leases, and *sinkd_monitor*() reports their changes.

In an event loop, watch *sinkd_client_get_fd*() for input and call
*sinkd_client_dispatch*(), which alone runs callbacks. Each function that waits
for the daemon has an *\_async* twin that returns a call. Give that to
*sinkd_call_set_callback*() if you wish, and at last to a *sinkd_call_finish*()
function or to *sinkd_call_cancel*().

## Leases

Describe a lease with *sinkd_request_new*() and its setters, and take it with
*sinkd_acquire*(). If the request may queue, follow with
*sinkd_lease_wait_ready*(). *sinkd_find_lease*() finds one by its id or name.
*sinkd_get_details*() describes one by its id alone.

*sinkd_lease_start*() and *sinkd_lease_stop*() bound a window of trace, any
number of times. *sinkd_lease_release*() ends the lease. *sinkd_lease_free*()
discards it too, unless it is detached, shared or was only found.

## Triggers

*sinkd_request_add_crash_trigger*(), *sinkd_request_add_call_trigger*() and
*sinkd_request_add_slow_trigger*() have the daemon keep a snapshot at those events.
A lease's callback is told of each, and its details list them.
*sinkd_lease_open_kept*() reads one, and *sinkd_lease_discard_kept*() frees it.

## Launching

*sinkd_launch_trace*() runs a program so that its trace begins at its first
instruction. *sinkd_launch_spawn*() and *sinkd_launch_run*() are its first and
last steps. A held child whose parent dies never runs.

## Reading

*sinkd_lease_open_stream*(), *sinkd_lease_snapshot*() and *sinkd_reader_new*()
give a reader. *sinkd_reader_next*() yields its frames, and
*sinkd_reader_get_totals*() says how complete they are. *sinkd_maps_find*()
tells a decoder which file is behind an address.

## Writing

*sinkd_writer_new*() saves a reader's stream, as perf.data or as it is. Call
*sinkd_writer_run*(), or *sinkd_writer_next*() for each frame and then
*sinkd_writer_finish*(). *sinkd_lease_save*() saves a snapshot in one call.
*sinkd_convert*() makes a perf.data from a saved stream, or from a file whose
writing was cut short.

After finishing, *sinkd_writer_get_warning*() says what perf will not decode: a
binary that was not cached, or an address at which different code ran in turn.
*sinkd_kcore_save*() copies the kernel's code, as *perf record --kcore* does.

# RETURN VALUE

A function that fails returns a negative errno. Its last argument, unless NULL,
is a *struct sinkd_error* that then holds a _kind_, that _code_ and a printable
_message_. *SINKD_ERROR_AGAIN* means that the call can be repeated.
*SINKD_ERROR_CUT_SHORT* means that a stream stopped before its end, and that all
its frames so far are good.

# ENVIRONMENT

*DBUS_SYSTEM_BUS_ADDRESS*
	The bus to connect to.

*HOME*, *PERF_CONFIG*
	Where to find perf's configuration, and so its build-id cache.

# FILES

_~/.debug_
	perf's build-id cache, to which a writer copies the traced binaries.

# EXAMPLE

This traces one region of the calling thread.

```
struct sinkd_request *request = sinkd_request_new();
struct sinkd_client *client;
struct sinkd_lease *lease;
struct sinkd_error error;

sinkd_request_set_thread(request, 0);
if (sinkd_client_new(&client, &error) < 0 ||
    sinkd_acquire(client, request, &lease, &error) < 0 ||
    sinkd_lease_start(lease, &error) < 0)
	errx(1, "%s", error.message);

work();

if (sinkd_lease_stop(lease, &error) < 0 ||
    sinkd_lease_save(lease, fd, 0, NULL, &error) < 0)
	errx(1, "%s", error.message);
```

# SEE ALSO

*sinkctl*(1), *sinkd*(8), *perf*(1), and _library.md_ and _stream-format.md_ in
sinkd's documentation.
