/* SPDX-License-Identifier: MIT */
/*
 * Targets of many processes, as far as the broker goes: naming them, comparing them, and replacing their
 * worker.
 */
#include "harness.h"

#include <fcntl.h>
#include <sinkd/stream.h>
#include <sys/stat.h>

#include "cleanup.h"

/* The stand-in worker of any group listens under this number. */
static const struct client group = {.pid = 0};

static void make_cgroups(const char *path)
{
	char *whole = keep(strdup(format("%s/fs/cgroup/%s/", world.dir.path, path)));

	for (char *slash = whole + strlen(world.dir.path); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		assert_true(mkdir(whole, 0755) == 0 || errno == EEXIST);
	}
}

static void start_with_cgroups(const char *machine)
{
	world_start(machine, "\"leases\": 9, \"memory\": \"unlimited\"");
	make_cgroups("system.slice/web.service/workers");
	make_cgroups("system.slice/system-db.slice/db@main.service");
	make_cgroups("system.slice/_cpu.service");
	make_cgroups(format("user.slice/user-%1$u.slice/user@%1$u.service/app.slice/mine.service",
			    user_uid(ALICE)));
	scratch_write(&world.dir, "fs/cgroup/cgroup.controllers", "");
}

static const char *by_fd(const char *path)
{
	int fd = open(*path == '/' ? path : format("%s/fs/cgroup/%s", world.dir.path, path),
		      O_PATH | O_CLOEXEC);

	assert_ok(fd);
	return format("cgroup=%d", fd);
}

static void expect_cgroup(struct client *client, const char *options, const char *path)
{
	const char *lease = acquire(client, options);

	assert_contains(expect_ok(call(client, lease, "GetDetails")), format("%s}", path));
	expect_detail(client, lease, "scope cgroup");
	expect_ok(call(client, lease, "Discard"));
}

TEST(units_and_cgroups_are_found_by_the_brokers_own_walk)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE);

	expect_cgroup(alice, "unit=web.service", "cgroup /system.slice/web.service");
	expect_cgroup(alice, "unit=db@main.service", "cgroup /system.slice/system-db.slice/db@main.service");
	expect_cgroup(alice, "unit=cpu.service", "cgroup /system.slice/_cpu.service");
	expect_cgroup(alice, "unit=system.slice", "cgroup /system.slice");
	expect_cgroup(alice, "user-unit=mine.service", ".service/app.slice/mine.service");
	expect_cgroup(alice, by_fd("system.slice/web.service/workers"),
		      "cgroup /system.slice/web.service/workers");
	expect_cgroup(alice, by_fd("."), "cgroup /");
}

TEST(what_names_no_group_is_refused)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE);

	expect_error(try_acquire(alice, "unit=mine.service"), "UnixProcessIdUnknown",
		     "no unit 'mine.service'");
	expect_error(try_acquire(connect_as(CAROL), "unit=none.service"), "AccessDenied",
		     "membership of the group");
	expect_error(try_acquire(alice, "unit=workers"), "UnixProcessIdUnknown", "no unit");
	expect_error(try_acquire(alice, "unit=system.slice/web.service"), "UnixProcessIdUnknown", "no unit");
	expect_error(try_acquire(alice, "unit=.."), "UnixProcessIdUnknown", "no unit");
	expect_error(try_acquire(connect_as(BOB), "user-unit=mine.service"), "UnixProcessIdUnknown",
		     "systemctl --user");
	expect_error(try_acquire(alice, by_fd("/proc")), "InvalidArgs", "not a cgroup");
	expect_error(try_acquire(alice, by_fd("cgroup.controllers")), "InvalidArgs", "not a cgroup");
	expect_error(try_acquire(alice, format("unit=web.service pid=%d", alice->pid)), "InvalidArgs",
		     "one target");
	expect_error(try_acquire(alice, "unit=web.service on-exec"), "InvalidArgs", "only one process");
	expect_error(try_acquire(alice, "unit=web.service inherit=false"), "InvalidArgs", "future tasks");
	expect_error(try_acquire(alice, "children scope=thread"), "InvalidArgs", "does not go with");
	expect_error(try_acquire(alice, "scope=cgroup"), "InvalidArgs", "no target");
	expect_error(try_acquire(alice, "unit=web.service kernel"), "AccessDenied", "kernel trace");
}

TEST(groups_that_overlap_conflict_even_with_sinks_of_their_own)
{
	start_with_cgroups("trbe-small");
	struct client *alice = connect_as(ALICE), *first = connect_as(ALICE), *second = connect_as(ALICE);

	acquire(alice, "unit=web.service");
	expect_error(try_acquire(alice, "unit=system.slice"), "Busy", "some of the same tasks");
	expect_error(try_acquire(alice, by_fd("system.slice/web.service/workers")), "Busy",
		     "some of the same tasks");
	acquire(alice, "unit=db@main.service");

	const char *lease = acquire(alice, format("pid=%d pids=%d", first->pid, second->pid));
	assert_contains(expect_ok(call(alice, lease, "GetDetails")),
			format("{pids [%d %d]}", MIN(first->pid, second->pid), MAX(first->pid, second->pid)));
	expect_error(try_acquire(second, ""), "Busy", "some of the same tasks");
	acquire(alice, "");
}

TEST(sharing_compares_the_whole_group)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE), *other = connect_as(ALICE), *root = connect_as(ROOT);
	const char *lease = acquire(alice, format("start pid=%d pids=%d", alice->pid, other->pid));

	assert_string_equal(acquire(other, format("share pid=%d pids=%d", other->pid, alice->pid)), lease);
	expect_error(try_acquire(other, format("share children pid=%d pids=%d", other->pid, alice->pid)),
		     "Busy", "");
	expect_error(try_acquire(connect_as(BOB), format("share pid=%d pids=%d", alice->pid, other->pid)),
		     "Busy", "");
	expect_ok(call(alice, lease, "Release"));

	/* A user's session leaves out members that root expects. */
	lease = acquire(alice, "start unit=web.service");
	expect_error(try_acquire(root, "share unit=web.service"), "Busy", "");
	expect_ok(call(alice, lease, "Release"));

	/* Root's session covers every member, so no user may read along. */
	acquire(root, "start unit=web.service");
	expect_error(try_acquire(alice, "share unit=web.service"), "Busy", "");
}

TEST(an_outdated_worker_is_replaced_and_its_cost_is_a_gap)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start unit=web.service");
	struct stream *stream = open_stream(alice, lease, "");

	for (int i = 0; i < 2; i++) {
		pid_t worker = cue_worker(
			&group, CUE(OUTDATED, .count = i ? SINKD_GAP_WITHHELD : SINKD_GAP_RETARGETED));

		await(!process_exists(worker) && ask_worker(&group, CUE(NOTHING)).state == STAND_IN_TRACING);
	}
	expect_ok(call(alice, lease, "Release"));
	expect_stream(
		stream,
		"segment start gap:retargeted segment start gap:withheld segment start 0 stop end:released");
}

TEST(a_worker_that_is_outdated_before_it_is_ready_fails_only_a_new_lease)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE);
	const struct cue outdated = CUE(OUTDATED, .count = SINKD_GAP_WITHHELD);

	cue_opening(&group, outdated);
	expect_error(try_acquire(alice, "start unit=web.service"), "AccessDenied", "it moved");

	cue_opening(&group, CUE(NOTHING));
	const char *lease = acquire(alice, "start unit=web.service");
	cue_opening(&group, CUE(PAUSE));
	cue_worker(&group, outdated);
	await_property(lease, "State", "queued");
	cue_worker(&group, CUE(PAUSE));
	cue_opening(&group, CUE(NOTHING));
	pid_t second = cue_worker(&group, outdated);
	await(!process_exists(second));
	await_property(lease, "State", "running");
}

TEST(a_new_worker_waits_for_a_unit_that_is_restarting)
{
	start_with_cgroups("shared");
	struct client *alice = connect_as(ALICE);
	const char *lease = acquire(alice, "start priority=background unit=web.service"),
		   *other = acquire(alice, "");

	cue_opening(&group, CUE(PAUSE));
	expect_ok(call(alice, other, "Release"));
	cue_worker(&group, CUE(PAUSE));
	cue_opening(&group, CUE(NOTHING));
	cue_worker(&group, CUE(NO_TARGET));
	await_property(lease, "State", "running");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(units_and_cgroups_are_found_by_the_brokers_own_walk),
		BUS_TEST(what_names_no_group_is_refused),
		BUS_TEST(groups_that_overlap_conflict_even_with_sinks_of_their_own),
		BUS_TEST(sharing_compares_the_whole_group),
		BUS_TEST(an_outdated_worker_is_replaced_and_its_cost_is_a_gap),
		BUS_TEST(a_worker_that_is_outdated_before_it_is_ready_fails_only_a_new_lease),
		BUS_TEST(a_new_worker_waits_for_a_unit_that_is_restarting),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
