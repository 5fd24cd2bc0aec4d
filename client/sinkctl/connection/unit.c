/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <systemd/sd-bus.h>

#include "cleanup.h"
#include "message.h"
#include "pidfd.h"
#include "text.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SUFFIX ".service"

static int query_main_pid(sd_bus *bus, const char *unit, pid_t *ret, struct sinkd_error *error)
{
	_cleanup_(sd_bus_error_free) sd_bus_error reply = SD_BUS_ERROR_NULL;
	_cleanup_free_ char *path = NULL;
	uint32_t pid = 0;

	int r = sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path);
	if (r >= 0)
		r = sd_bus_get_property_trivial(bus, SYSTEMD, path, SYSTEMD ".Service", "MainPID", &reply,
						'u', &pid);
	if (r < 0)
		return error_set(error, SINKD_ERROR_NO_TARGET, r, "cannot ask systemd about %s: %s", unit,
				 reply.message ? reply.message : strerror(-r));
	if (pid == 0)
		return error_set(error, SINKD_ERROR_NO_TARGET, -ESRCH,
				 "%s has no main process: see 'systemctl status %s'", unit, unit);
	*ret = (pid_t)pid;
	return 0;
}

int unit_open_main_process(const char *name, struct sinkd_error *error)
{
	_cleanup_(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	const char *dot = strrchr(name, '.');
	char unit[512] = "";
	pid_t pid, pid_after;

	text_append(unit, sizeof(unit), "%s%s", name, dot && streq(dot, SUFFIX) ? "" : SUFFIX);

	int r = sd_bus_open_system(&bus);
	if (r < 0)
		return error_set(error, SINKD_ERROR_NO_DAEMON, r, "cannot connect to the system bus: %m");
	r = query_main_pid(bus, unit, &pid, error);
	if (r < 0)
		return r;

	_cleanup_close_ int pidfd = pidfd_acquire(pid, 0);
	if (pidfd < 0)
		return error_set(error, SINKD_ERROR_NO_TARGET, pidfd, "cannot find process %d of %s: %m", pid,
				 unit);

	/* The number could have passed to another process before it was pinned. */
	r = query_main_pid(bus, unit, &pid_after, error);
	if (r < 0)
		return r;
	if (pid_after != pid)
		return error_set(error, SINKD_ERROR_NO_TARGET, -ESRCH, "%s has just restarted: try again",
				 unit);
	return take_fd(&pidfd);
}
