/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <systemd/sd-bus.h>

#include "cleanup.h"
#include "message.h"
#include "text.h"

#define SYSTEMD "org.freedesktop.systemd1"

/* The kinds of unit that have processes. */
static const struct unit_kind {
	const char *suffix, *interface;
} kinds[] = {
	{".service", SYSTEMD ".Service"}, {".scope", SYSTEMD ".Scope"}, {".slice", SYSTEMD ".Slice"},
	{".socket", SYSTEMD ".Socket"},   {".mount", SYSTEMD ".Mount"}, {".swap", SYSTEMD ".Swap"},
};

static const struct unit_kind *kind_of(const char *name)
{
	FOREACH_ELEMENT(kind, kinds)
		if (streq(strrchr(name, '.') ?: "", kind->suffix))
			return kind;
	return NULL;
}

/* Leaves the buffer alone if there is no answer. */
static void ask(sd_bus *bus, const char *path, const char *interface, const char *property, char *buffer,
		size_t size)
{
	_cleanup_free_ char *value = NULL;

	if (sd_bus_get_property_string(bus, SYSTEMD, path, interface, property, NULL, &value) >= 0)
		(void)snprintf(buffer, size, "%s", value);
}

int unit_look_up(const char *name, bool of_user, struct unit *ret, struct sinkd_error *error)
{
	_cleanup_(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	_cleanup_free_ char *path = NULL;
	const struct unit_kind *kind = kind_of(name) ?: &kinds[0];
	char load_state[32] = "";

	*ret = (struct unit){0};
	text_append(ret->name, sizeof(ret->name), "%s%s", name, kind_of(name) ? "" : kind->suffix);
	if ((of_user ? sd_bus_open_user(&bus) : sd_bus_open_system(&bus)) < 0 ||
	    sd_bus_path_encode("/org/freedesktop/systemd1/unit", ret->name, &path) < 0)
		return 0;

	ask(bus, path, SYSTEMD ".Unit", "LoadState", load_state, sizeof(load_state));
	ask(bus, path, SYSTEMD ".Unit", "Id", ret->name, sizeof(ret->name));
	ask(bus, path, kind->interface, "ControlGroup", ret->cgroup, sizeof(ret->cgroup));
	/* A unit whose file has been deleted may still be running. */
	if (streq(load_state, "not-found") && !*ret->cgroup)
		return error_set(error, SINKD_ERROR_NO_TARGET, -ESRCH,
				 "the unit %s does not exist: 'systemctl%s list-units' shows those that run",
				 ret->name, of_user ? " --user" : "");
	return 0;
}
