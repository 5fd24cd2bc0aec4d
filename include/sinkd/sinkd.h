/* SPDX-License-Identifier: MIT */
/*
 * libsinkd: lease CoreSight sinks from sinkd, read their trace, and write it as perf.data.
 *
 * These rules hold throughout:
 *  - A function that can fail returns a negative errno and fills in its last argument, which may be NULL.
 *    It writes to its "ret" arguments only on success.
 *  - What comes back through a non-const pointer is the caller's, to be given to the matching _free
 *    function. Those accept NULL. Objects may be freed in any order.
 *  - Strings and fds that are passed in are copied. Strings that come back are never NULL.
 *  - Handles are opaque. The other structures, sinkd_error apart, are allocated only by the library and may
 *    grow at the end. Enumerations may gain values.
 *  - The library starts no thread, handles no signal, prints nothing and never exits. A client, with its
 *    leases and calls, is for one thread at a time. So is each reader, writer, request and launch.
 */
#ifndef SINKD_H
#define SINKD_H

#include <sinkd/base.h>
#include <sinkd/client.h>
#include <sinkd/launch.h>
#include <sinkd/lease.h>
#include <sinkd/reader.h>
#include <sinkd/request.h>
#include <sinkd/writer.h>

#endif
