/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "claim.h"
#include "fixture.h"
#include "resolve.h"

/* A process tree: 1 is the parent of 10 and 20, and 10 of 100. Thread 11 belongs to 10, as does 12. */
struct session {
	const char *cpus;
	const char *sink;
	pid_t tid; /* 0 when CPU-wide */
	bool thread;
	bool inherit;
	uint64_t start_ticks;
};

static void make_claim(const struct topology *topology, const struct session *session, struct claim *claim)
{
	struct task task = {.pid = session->tid / 10 * 10, .id = {session->tid, session->start_ticks}};
	struct request request = {
		.scope = !session->tid     ? "cpus"
			 : session->thread ? "thread"
					   : "process",
		.cpus = session->cpus,
		.inherit = session->inherit ? CHOICE_YES : CHOICE_NO,
		.sinks = {session->sink},
		.n_sinks = session->sink != NULL,
	};
	struct task_id lineage[3];
	static struct spec spec;
	struct failure failure;
	size_t n = 0;

	for (pid_t pid = task.pid; pid > 0; pid = pid == 20 ? 1 : pid / 10)
		lineage[n++] = (struct task_id){pid, session->start_ticks};
	if (spec_resolve(&request, session->tid ? &task : NULL, topology, GIB, &spec, &failure) < 0)
		fail_msg("%s", failure.message);
	claim_init(claim, &spec, topology, lineage, n);
}

static enum conflict judge(const char *root, struct session a, struct session b)
{
	struct topology *topology = NULL;
	struct claim first, second;

	assert_ok(topology_new(root, &topology));
	make_claim(topology, &a, &first);
	make_claim(topology, &b, &second);
	topology_free(topology);
	assert_int_equal(claim_conflict(&first, &second), claim_conflict(&second, &first));
	return claim_conflict(&first, &second);
}

#define ON(cpu_list, ...) ((struct session){.cpus = cpu_list, __VA_ARGS__})
#define expect(conflict, machine, a, b) assert_int_equal(judge(FIXTURE(machine), a, b), CONFLICT_##conflict)

TEST(paths_that_share_a_device)
{
	expect(DEVICE, "shared", ON("0", .tid = 10), ON("3", .tid = 20));
	expect(NONE, "split", ON("0-1", .tid = 10), ON("2-3", .tid = 20));
	expect(DEVICE, "split", ON("0-2", .tid = 10), ON("3", .tid = 20));
	expect(NONE, "split", ON("0-1"), ON("2-3"));
	expect(DEVICE, "replicator", ON("0", .sink = "etb0"), ON("1", .sink = "tmc_etr0"));
	expect(DEVICE, "juno", ON("1", .sink = "tmc_etf0"), ON("0"));
}

TEST(an_etf_is_a_sink_or_a_link)
{
	expect(DEVICE, "clusters", ON("0", .sink = "tmc_etf0"), ON("1", .sink = "tmc_etr0"));
	expect(NONE, "clusters", ON("0", .sink = "tmc_etf0"), ON("2", .sink = "tmc_etr0"));
	expect(NONE, "hikey960", ON("0-3", .sink = "tmc_etf0"), ON("4-7", .sink = "tmc_etf1"));
	expect(DEVICE, "hikey960", ON("0", .sink = "tmc_etf2"), ON("4"));
}

TEST(per_task_excludes_cpu_wide_everywhere)
{
	expect(CLASS, "split", ON("0", .tid = 10), ON("3"));
	expect(CLASS, "trbe", ON("0", .tid = 10), ON("143"));
}

TEST(tasks_share_a_trbe_but_cpu_wide_sessions_do_not)
{
	expect(NONE, "trbe", ON("0-143", .tid = 10, .inherit = true),
	       ON("0-143", .tid = 20, .inherit = true));
	expect(CPU, "trbe", ON("0-100"), ON("100-143"));
	expect(NONE, "trbe", ON("0-99"), ON("100-143"));
}

TEST(overlapping_threads)
{
	expect(TASK, "trbe", ON("0", .tid = 10), ON("0", .tid = 10));
	expect(TASK, "trbe", ON("0", .tid = 10), ON("0", .tid = 11, .thread = true));
	expect(TASK, "trbe", ON("0", .tid = 11, .thread = true), ON("0", .tid = 11, .thread = true));
	expect(NONE, "trbe", ON("0", .tid = 11, .thread = true), ON("0", .tid = 12, .thread = true));
	expect(TASK, "trbe", ON("0", .tid = 11, .thread = true, .inherit = true),
	       ON("0", .tid = 12, .thread = true));
	expect(NONE, "trbe", ON("0", .tid = 10), ON("0", .tid = 10, .start_ticks = 5));
}

TEST(a_child_belongs_to_a_session_that_inherits)
{
	expect(TASK, "trbe", ON("0", .tid = 10, .inherit = true), ON("0", .tid = 100));
	expect(NONE, "trbe", ON("0", .tid = 10), ON("0", .tid = 100, .inherit = true));
	expect(NONE, "trbe", ON("0", .tid = 20, .inherit = true), ON("0", .tid = 100));
}

TEST(sinks_include_those_passed_through)
{
	struct topology *topology = NULL;
	struct claim claim;

	assert_ok(topology_new(FIXTURE("clusters"), &topology));
	make_claim(topology, &ON("0"), &claim);
	assert_true(device_set_has(&claim.sinks, topology_find_sink(topology, "tmc_etr0")->index));
	assert_true(device_set_has(&claim.sinks, topology_find_sink(topology, "tmc_etf0")->index));
	assert_false(device_set_has(&claim.sinks, topology_find_sink(topology, "tmc_etf1")->index));
	topology_free(topology);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_that_share_a_device),
		cmocka_unit_test(an_etf_is_a_sink_or_a_link),
		cmocka_unit_test(per_task_excludes_cpu_wide_everywhere),
		cmocka_unit_test(tasks_share_a_trbe_but_cpu_wide_sessions_do_not),
		cmocka_unit_test(overlapping_threads),
		cmocka_unit_test(a_child_belongs_to_a_session_that_inherits),
		cmocka_unit_test(sinks_include_those_passed_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
