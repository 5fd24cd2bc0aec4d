/* SPDX-License-Identifier: MIT */
/* The broker against a polkit that the test plays, one question at a time. */
#include "harness.h"

#define POLKIT "org.freedesktop.PolicyKit1"

enum verdict {
	YES,
	NO,
	CHALLENGE
};

static sd_bus *polkit;

static void start_polkit(void)
{
	polkit = connect_as(ALICE)->bus;
	assert_ok(sd_bus_request_name(polkit, POLKIT, 0));
}

static void start_with_polkit(const char *limits)
{
	world_start("shared", limits);
	start_polkit();
}

/* sd-bus answers a call that nothing has handled. */
static int hold_call(sd_bus_message *message, void *userdata, sd_bus_error *error _unused_)
{
	if (!sd_bus_message_is_method_call(message, NULL, NULL))
		return 0;
	*(sd_bus_message **)userdata = keep_message(sd_bus_message_ref(message));
	return 1;
}

static sd_bus_message *next_call(const char *method)
{
	sd_bus_message *message = NULL;
	sd_bus_slot *filter;

	assert_ok(sd_bus_add_filter(polkit, &filter, hold_call, &message));
	while (!message) {
		int r = sd_bus_process(polkit, NULL);

		if (r < 0 || (r == 0 && sd_bus_wait(polkit, PATIENCE_USEC) <= 0))
			fail_msg("polkit got no %s", method);
	}
	sd_bus_slot_unref(filter);
	assert_string_equal(sd_bus_message_get_member(message), method);
	return message;
}

static sd_bus_message *expect_question(const struct client *client, const char *action, bool prompt)
{
	sd_bus_message *question = next_call("CheckAuthorization");
	const char *name;

	assert_contains(describe(question), format("io.sinkd1.%s [] %d ", action, prompt));
	if (client) {
		assert_ok(sd_bus_get_unique_name(client->bus, &name));
		assert_contains(describe(question), format("{system-bus-name [{name %s}]}", name));
	}
	return question;
}

static void answer(sd_bus_message *question, enum verdict verdict)
{
	assert_ok(sd_bus_reply_method_return(question, "(bba{ss})", verdict == YES, verdict == CHALLENGE, 0));
	assert_ok(sd_bus_flush(polkit));
}

static struct pending *begin_acquire(struct client *client, const char *options, bool interactive)
{
	sd_bus_message *message = new_call(client, MANAGER, "Acquire", options);

	assert_ok(sd_bus_message_set_allow_interactive_authorization(message, interactive));
	return begin(message);
}

static const char *acquire_allowed(struct client *client, const char *options)
{
	struct pending *pending = begin_acquire(client, options, false);

	answer(expect_question(client, "trace-own", false), YES);
	return expect_ok(finish(pending));
}

TEST(polkit_outranks_the_group)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE);

	struct pending *pending = begin_acquire(alice, "", true);
	answer(expect_question(alice, "trace-own", false), NO);
	expect_error(finish(pending), "AccessDenied", "io.sinkd1.trace-own");

	pending = begin_acquire(alice, "", true);
	assert_ok(sd_bus_reply_method_errorf(expect_question(alice, "trace-own", false), SD_BUS_ERROR_FAILED,
					     "broken"));
	expect_error(finish(pending), "AccessDenied", "polkit gave no answer");

	pending = begin_acquire(alice, "scope=cpus drain=gapless priority=high", false);
	answer(expect_question(alice, "trace-system", false), YES);
	answer(expect_question(alice, "trace-gapless", false), YES);
	answer(expect_question(alice, "manage", false), YES);
	expect_ok(finish(pending));

	pending = begin_acquire(alice, "drain=exact", false);
	answer(expect_question(alice, "trace-own", false), YES);
	answer(expect_question(alice, "trace-gapless", false), NO);
	expect_error(finish(pending), "AccessDenied", "exact draining");
}

TEST(auto_brakes_only_for_those_who_may_hold_cpus)
{
	world_start("trbe", "");
	start_polkit();

	for (enum verdict verdict = YES; verdict <= CHALLENGE; verdict++) {
		struct client *alice = connect_as(ALICE);
		struct pending *pending = begin_acquire(alice, "", true);

		answer(expect_question(alice, "trace-own", false), YES);
		answer(expect_question(alice, "trace-gapless", false), verdict);
		const char *lease = expect_ok(finish(pending));
		struct cue_answer worker = ask_worker(alice, CUE(NOTHING));

		assert_int_not_equal(worker.pid, 0);
		assert_int_equal(worker.may_brake, verdict == YES);
		expect_ok(call(alice, lease, "Release"));
	}
}

TEST(a_lease_that_waited_loses_its_brakes_with_the_right)
{
	world_start("trbe", "");
	start_polkit();
	struct client *root = connect_as(ROOT), *alice = connect_as(ALICE);
	const char *first = acquire(root, "scope=cpus");

	struct pending *pending = begin_acquire(alice, "wait-usec=infinity", false);
	answer(expect_question(alice, "trace-own", false), YES);
	answer(expect_question(alice, "trace-gapless", false), YES);
	const char *lease = expect_ok(finish(pending));

	expect_ok(call(root, first, "Release"));
	answer(expect_question(alice, "trace-own", false), YES);
	answer(expect_question(alice, "trace-gapless", false), NO);
	await_property(lease, "State", "ready");
	assert_false(ask_worker(alice, CUE(NOTHING)).may_brake);
}

TEST(a_polkit_that_dies_allows_nothing)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE);
	struct pending *pending = begin_acquire(alice, "", false);

	expect_question(alice, "trace-own", false);
	sd_bus_close(polkit);
	expect_error(finish(pending), "AccessDenied", "polkit gave no answer");
}

TEST(a_prompt_needs_the_callers_consent)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE);

	struct pending *pending = begin_acquire(alice, "kernel", false);
	answer(expect_question(alice, "trace-system", false), CHALLENGE);
	expect_error(finish(pending), "InteractiveAuthorizationRequired", "io.sinkd1.trace-system");

	sd_bus_message *check = new_call(alice, MANAGER, "Check", "kernel");
	assert_ok(sd_bus_message_set_allow_interactive_authorization(check, true));
	pending = begin(check);
	answer(expect_question(alice, "trace-system", false), CHALLENGE);
	expect_error(finish(pending), "InteractiveAuthorizationRequired", "");

	pending = begin_acquire(alice, "kernel", true);
	answer(expect_question(alice, "trace-system", false), CHALLENGE);
	answer(expect_question(alice, "trace-system", true), YES);
	expect_ok(finish(pending));
}

TEST(a_slow_answer_delays_nobody_and_reserves_nothing)
{
	start_with_polkit("");
	struct client *slow = connect_as(ALICE);
	struct pending *pending = begin_acquire(slow, "", false);
	sd_bus_message *question = expect_question(slow, "trace-own", false);

	acquire_allowed(connect_as(ALICE), "");
	answer(question, YES);
	expect_error(finish(pending), "Busy", "tmc_etr0");
}

TEST(the_target_is_judged_again_after_the_answer)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE), *target = connect_as(ALICE);

	struct pending *pending = begin_acquire(alice, format("pid=%d", target->pid), false);
	sd_bus_message *question = expect_question(alice, "trace-own", false);
	end_process(target);
	answer(question, YES);
	expect_error(finish(pending), "UnixProcessIdUnknown", "exited");

	pending = begin_acquire(alice, "", false);
	question = expect_question(alice, "trace-own", false);
	make_undumpable(alice);
	answer(question, YES);
	answer(expect_question(alice, "trace-system", false), NO);
	expect_error(finish(pending), "AccessDenied", "not dumpable");
}

TEST(a_caller_that_leaves_cancels_its_prompt)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE);

	begin_acquire(alice, "kernel detach", true);
	answer(expect_question(alice, "trace-system", false), CHALLENGE);
	sd_bus_message *prompt = expect_question(alice, "trace-system", true);
	disconnect(alice);
	assert_string_equal(describe(next_call("CancelCheckAuthorization")),
			    strrchr(describe(prompt), ' ') + 1);
	answer(prompt, YES);
	acquire_allowed(connect_as(ALICE), "");
}

TEST(a_queued_lease_is_authorised_again_at_its_grant)
{
	start_with_polkit("");
	struct client *holder = connect_as(ALICE), *denied = connect_as(ALICE), *gone = connect_as(ALICE);
	const char *first = acquire_allowed(holder, ""),
		   *second = acquire_allowed(denied, "wait-usec=infinity");
	const char *third = acquire_allowed(gone, format("wait-usec=infinity detach pid=%d", holder->pid));

	end_process(gone);
	expect_ok(call(holder, first, "Release"));
	answer(expect_question(denied, "trace-own", false), NO);
	await_end(second, "access-lost");

	sd_bus_message *question = expect_question(NULL, "trace-own", false);
	assert_contains(describe(question), format("{uid %u}", user_uid(ALICE)));
	answer(question, YES);
	await_property(third, "State", "ready");
}

TEST(so_is_one_that_was_next_until_it_was_overtaken)
{
	start_with_polkit("");
	struct client *holder = connect_as(ALICE), *alice = connect_as(ALICE), *root = connect_as(ROOT);
	const char *closing = acquire_allowed(holder, "");

	cue_worker(holder, CUE(PAUSE));
	begin(new_call(holder, closing, "Release", NULL));
	expect_ok(call(holder, closing, "GetDetails"));
	struct pending *pending = begin_acquire(alice, "wait-usec=infinity", false);
	answer(expect_question(alice, "trace-own", false), YES);
	await(!streq(property(SINK("tmc_5fetr0"), "Waiters"), "[]"));

	struct pending *overtaking = begin_acquire(root, "priority=high", false);
	const char *lease = expect_ok(finish(pending));
	cue_worker(holder, CUE(NOTHING));
	expect_ok(call(root, expect_ok(finish(overtaking)), "Release"));
	answer(expect_question(alice, "trace-own", false), NO);
	await_end(lease, "access-lost");
}

TEST(an_admin_is_exempt_from_limits)
{
	start_with_polkit("\"leases\": 0");
	struct client *alice = connect_as(ALICE);

	struct pending *pending = begin_acquire(alice, "", true);
	answer(expect_question(alice, "trace-own", false), YES);
	answer(expect_question(alice, "manage", false), CHALLENGE);
	expect_error(finish(pending), "LimitsExceeded", "\"leases\"");

	pending = begin_acquire(alice, "", true);
	answer(expect_question(alice, "trace-own", false), YES);
	answer(expect_question(alice, "manage", false), YES);
	expect_ok(finish(pending));
}

TEST(one_users_unanswered_questions_leave_room_for_others)
{
	start_with_polkit("");
	struct client *bob = connect_as(BOB), *carol = connect_as(CAROL);

	/* More than the 128 replies that the bus lets the broker wait for. */
	for (int connection = 0; connection < 3; connection++) {
		struct client *alice = connect_as(ALICE);

		for (int i = 0; i < 50; i++)
			begin_acquire(alice, "scope=cpus", false);
		expect_error(call(alice, MANAGER "/lease/99", "Start"), "UnknownObject", "");
		if (connection < 2)
			disconnect(alice); /* which withdraws her questions, but not from the bus */
	}
	for (int i = 0; i < 4; i++)
		expect_question(NULL, "trace-system", false);

	expect_ok(call(bob, acquire_allowed(bob, ""), "Release"));
	acquire_allowed(carol, "");
}

TEST(reading_anothers_lease_takes_the_right_to_trace_it)
{
	start_with_polkit("");
	struct client *alice = connect_as(ALICE), *bob = connect_as(BOB);
	const char *lease = acquire_allowed(alice, "");
	sd_bus_message *reads[] = {
		new_call(bob, lease, "OpenStream", ""), new_call(bob, lease, "Snapshot", ""),
		new_call(bob, lease, "GetDetails", NULL), new_call(bob, lease, "Leave", NULL)};

	FOREACH_ELEMENT(message, reads) {
		struct pending *pending = begin(*message);

		answer(expect_question(bob, "trace-system", false), NO);
		expect_error(finish(pending), "AccessDenied", "io.sinkd1.trace-system");
	}
	struct pending *pending = begin(new_call(bob, lease, "Revoke", NULL));
	answer(expect_question(bob, "manage", false), YES);
	expect_ok(finish(pending));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(polkit_outranks_the_group),
		BUS_TEST(auto_brakes_only_for_those_who_may_hold_cpus),
		BUS_TEST(a_lease_that_waited_loses_its_brakes_with_the_right),
		BUS_TEST(a_polkit_that_dies_allows_nothing),
		BUS_TEST(a_prompt_needs_the_callers_consent),
		BUS_TEST(a_slow_answer_delays_nobody_and_reserves_nothing),
		BUS_TEST(the_target_is_judged_again_after_the_answer),
		BUS_TEST(a_caller_that_leaves_cancels_its_prompt),
		BUS_TEST(a_queued_lease_is_authorised_again_at_its_grant),
		BUS_TEST(so_is_one_that_was_next_until_it_was_overtaken),
		BUS_TEST(an_admin_is_exempt_from_limits),
		BUS_TEST(one_users_unanswered_questions_leave_room_for_others),
		BUS_TEST(reading_anothers_lease_takes_the_right_to_trace_it),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
