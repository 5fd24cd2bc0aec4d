/* SPDX-License-Identifier: MIT */
/*
 * Drives leases at random through grants, yields, Start, Stop, execs, time-outs and the death of workers.
 * After each step, a lease that reads `running` must be tracing. SINKD_TEST_SEED picks other choices.
 */
#include "harness.h"

#define ACTORS 3
#define ROUNDS 25
#define STEPS 30
#define PICK(array) (array)[below(ELEMENTSOF(array))]

struct actor {
	struct client *client;
	const char *lease;
	bool has_execed;
	bool awaits_exec; /* its lease asked for that, and the exec has not come */
};

static struct actor actors[ACTORS];
static unsigned seed;
static struct {
	unsigned running, armed, yields, missed_execs, time_outs, deaths;
} seen;

static unsigned below(size_t limit)
{
	return (unsigned)((size_t)rand_r(&seed) % limit);
}

static bool is_in(const struct actor *actor, const char *state)
{
	return actor->lease && streq(property(actor->lease, "State"), state);
}

static void acquire_anew(struct actor *actor)
{
	static const char *const priorities[] = {"background", "background", "normal"};
	static const char *const waits[] = {"wait-usec=infinity", "wait-usec=infinity", "wait-usec=1ms", ""};
	const char *priority = PICK(priorities), *wait = PICK(waits), *start = below(2) ? "start" : "";

	if (actor->lease) {
		seen.time_outs += streq(property(actor->lease, "Reason"), "timed-out");
		expect_ok(call(actor->client, actor->lease, "Discard"));
	}
	actor->awaits_exec = !actor->has_execed && below(3) > 0;
	sd_bus_message *reply =
		try_acquire(actor->client, format("priority=%s %s %s %s", priority, wait, start,
						  actor->awaits_exec ? "on-exec" : ""));
	actor->lease = sd_bus_message_has_signature(reply, "o") ? describe(reply) : NULL;
}

/* As the kernel would, this enables the events of a worker that is there at the time, and of no later one. */
static void exec(struct actor *actor)
{
	if (actor->has_execed)
		return;
	seen.missed_execs += actor->awaits_exec && is_in(actor, "queued");
	make_exec(actor->client);
	(void)try_cue_worker(actor->client, CUE(EXEC));
	actor->has_execed = true;
	actor->awaits_exec = false;
}

static void kill_worker(const struct actor *actor)
{
	pid_t worker = try_cue_worker(actor->client, CUE(CRASH));

	seen.deaths += worker > 0;
	await(worker == 0 || !process_exists(worker));
}

static void take_a_step(struct actor *actor)
{
	unsigned choice = below(100);

	if (choice < 20 || !actor->lease || is_in(actor, "ended"))
		acquire_anew(actor);
	else if (choice < 85)
		(void)call(actor->client, actor->lease,
			   choice < 55   ? "Start"
			   : choice < 70 ? "Stop"
					 : "Release");
	else if (choice < 95)
		exec(actor);
	else
		kill_worker(actor);
}

/*
 * Leave is answered only once the lease is at rest, and a lease that yields is not granted again meanwhile.
 */
static bool rests_in(const struct actor *actor, const char *state)
{
	return is_in(actor, state) && expect_ok(call(actor->client, actor->lease, "Leave")) &&
	       is_in(actor, state);
}

static void check(const struct actor *actor)
{
	if (!rests_in(actor, "running"))
		return;

	struct cue_answer worker = ask_worker(actor->client, CUE(NOTHING));
	unsigned expected = actor->awaits_exec ? STAND_IN_ARMED : STAND_IN_TRACING;
	/* A dead worker's lease reads `running` until the broker has reaped it. */
	await(worker.pid > 0 || !is_in(actor, "running"));
	if (worker.pid > 0 && worker.state != expected)
		fail_msg("%s reads running, but its worker is in state %u, not %u", actor->lease,
			 worker.state, expected);
	seen.running += worker.state == STAND_IN_TRACING;
	seen.armed += worker.state == STAND_IN_ARMED;
}

static void play_a_round(void)
{
	FOREACH_ELEMENT(actor, actors)
		*actor = (struct actor){.client = connect_as(ALICE)};

	for (int step = 0; step < STEPS; step++) {
		struct actor *neighbour = &PICK(actors);
		const char *running = is_in(neighbour, "running") ? neighbour->lease : NULL;

		take_a_step(&PICK(actors));
		FOREACH_ELEMENT(actor, actors)
			check(actor);
		seen.yields += running == neighbour->lease && is_in(neighbour, "queued");
	}

	FOREACH_ELEMENT(actor, actors) {
		if (actor->lease)
			expect_ok(call(actor->client, actor->lease, "Discard"));
		end_process(actor->client);
	}
}

TEST(a_lease_that_reads_running_is_tracing)
{
	seed = (unsigned)number(getenv("SINKD_TEST_SEED") ?: "1");
	/* Only the steps may cause a yield, and never the clock. */
	world_start("shared", "\"slice-time\": \"infinity\"");
	for (int i = 0; i < ROUNDS; i++)
		play_a_round();

	print_message(
		"Checked %u tracing and %u armed leases, after %u yields, %u execs in the queue, %u time-outs and "
		"%u dead workers.\n",
		seen.running, seen.armed, seen.yields, seen.missed_execs, seen.time_outs, seen.deaths);
	assert_true(seen.running && seen.armed && seen.yields && seen.missed_execs && seen.time_outs &&
		    seen.deaths);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_lease_that_reads_running_is_tracing),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
