/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include <fcntl.h>
#include <sched.h>

#include "fixture.h"
#include "resolve.h"

#define BIT(n) (UINT64_C(1) << (n))
#define REQUEST(...) (&(struct request){__VA_ARGS__})
#define WIDE(...) REQUEST(.scope = "cpus", __VA_ARGS__)
#define LIST(field, type, ...) .field = {__VA_ARGS__}, .n_##field = ELEMENTSOF(((type[]){__VA_ARGS__}))
#define SINKS(...) LIST(sinks, const char *, __VA_ARGS__)
#define TERMS(...) LIST(terms, struct request_term, __VA_ARGS__)
#define FILTERS(...) LIST(filters, struct request_filter, __VA_ARGS__)
#define SAMPLES(...) LIST(samples, struct request_sample, __VA_ARGS__)

static struct topology *topology;
static struct task self = {.pidfd = -1, .proc_fd = -1};
static struct failure failure;
static struct spec spec;
static uint64_t budget = GIB;

static void use(const char *root)
{
	topology = topology_free(topology);
	assert_ok(topology_new(root, &topology));
	if (self.pidfd < 0)
		assert_ok(task_from_tid(getpid(), &self));
}

static int resolve(const struct request *request)
{
	bool wide = request->scope && streq(request->scope, "cpus");

	failure = (struct failure){0};
	return spec_resolve(request, wide ? NULL : &self, topology, budget, &spec, &failure);
}

#define expect_valid(request)                            \
	do {                                             \
		if (resolve(request) < 0)                \
			fail_msg("%s", failure.message); \
	} while (0)

#define expect_refusal(request, error, words)              \
	do {                                               \
		assert_int_equal(resolve(request), error); \
		assert_contains(failure.message, words);   \
	} while (0)

TEST(missing_hardware_is_the_first_complaint)
{
	use(FIXTURE("none"));
	expect_refusal(REQUEST(.scope = "bad", SINKS("bad")), -ENODEV, "no CoreSight");
}

TEST(defaults)
{
	use(FIXTURE("shared"));
	expect_valid(REQUEST(.cpus = "0-3"));
	assert_true(spec.scope == SCOPE_PROCESS && spec.pid == getpid() &&
		    task_id_equal(spec.target, self.id));
	assert_true(spec.inherit && !spec.on_exec && spec.user && !spec.kernel && spec.drain == DRAIN_AUTO);
	assert_int_equal(spec.pmu_type, 11);
	assert_int_equal(spec.aux_size, 4 * MIB);
	assert_string_equal(spec.routes[3].sink, "tmc_etr0");
	assert_int_equal(spec.routes[3].sink_id, topology_find_sink(topology, "tmc_etr0")->sink_id);
	assert_false(spec_is_system_wide(&spec));

	expect_valid(REQUEST(.scope = "thread", .cpus = "0"));
	assert_false(spec.inherit);
}

TEST(targets_must_suit_the_scope)
{
	use(FIXTURE("shared"));
	struct task thread = self;
	thread.id.tid++;

	assert_int_equal(spec_resolve(REQUEST(.cpus = "0"), &thread, topology, budget, &spec, &failure),
			 -EINVAL);
	assert_contains(failure.message, "is a thread of process");
	assert_ok(spec_resolve(REQUEST(.scope = "thread", .cpus = "0"), &thread, topology, budget, &spec,
			       &failure));
	assert_int_equal(spec_resolve(WIDE(), &self, topology, budget, &spec, &failure), -EINVAL);
	assert_int_equal(spec_resolve(REQUEST(), NULL, topology, budget, &spec, &failure), -EINVAL);
	expect_refusal(WIDE(.on_exec = CHOICE_YES), -EINVAL, "'on-exec'");
	expect_refusal(WIDE(.inherit = CHOICE_YES), -EINVAL, "'inherit'");
	expect_refusal(REQUEST(.scope = "everything"), -EINVAL, "process, thread, cpus");
	expect_refusal(WIDE(.drain = "fast"), -EINVAL, "auto, gapless, off");
	expect_refusal(WIDE(.user = CHOICE_NO), -EINVAL, "nothing to trace");
}

TEST(cpus_follow_the_affinity)
{
	cpu_set_t before, one;
	int cpu = sched_getcpu();

	use(FIXTURE("trbe"));
	if (cpu >= 144)
		skip();
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	assert_ok(sched_getaffinity(0, sizeof(before), &before));
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	expect_valid(REQUEST());
	assert_true(cpuset_count(&spec.cpus) == 1 && cpuset_has(&spec.cpus, (unsigned)cpu));
	expect_valid(REQUEST(.scope = "thread"));
	assert_true(cpuset_count(&spec.cpus) == 1 && cpuset_has(&spec.cpus, (unsigned)cpu));
	assert_ok(sched_setaffinity(0, sizeof(before), &before));
}

TEST(bad_cpus_are_refused_with_the_valid_ones)
{
	use(FIXTURE("shared"));
	expect_refusal(WIDE(.cpus = "2-5"), -EINVAL, "CPU 4-5 is unknown or offline; valid CPUs: 0-3");
	expect_refusal(WIDE(.cpus = "99999"), -EINVAL, "valid CPUs: 0-3");
	expect_refusal(WIDE(.cpus = "all"), -EINVAL, "not a CPU list");
	expect_refusal(WIDE(.cpus = ""), -EINVAL, "not a CPU list");

	char endless[CPUSET_TEXT_MAX + 1] = "";
	memset(endless, '0', CPUSET_TEXT_MAX);
	expect_refusal(WIDE(.cpus = endless), -EINVAL, "at most 3071 characters");

	use(FIXTURE("uneven"));
	expect_refusal(WIDE(), -ENODEV, "CPUs that can be traced: 0-1");
	expect_refusal(WIDE(.cpus = "2"), -ENODEV, "no ETMv4 or ETE tracer");
	expect_refusal(WIDE(.cpus = "3"), -ENODEV, "no path to a CoreSight sink");
}

TEST(sinks_narrow_only_the_default_cpus)
{
	use(FIXTURE("clusters"));
	expect_valid(WIDE(SINKS("tmc_etf1")));
	assert_string_equal(CPUSET_TEXT(&spec.cpus), "2-3");
	expect_refusal(WIDE(.cpus = "1-2", SINKS("tmc_etf1")), -EINVAL, "CPU 1 cannot reach tmc_etf1");

	expect_valid(WIDE(SINKS("tmc_etr0", "tmc_etf0")));
	assert_string_equal(spec.routes[1].sink, "tmc_etf0");
	assert_string_equal(spec.routes[2].sink, "tmc_etr0");
}

TEST(an_affinity_is_no_ground_for_refusal)
{
	cpu_set_t before, one;
	unsigned cpu = (unsigned)sched_getcpu();
	char sink[16];

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	assert_ok(sched_getaffinity(0, sizeof(before), &before));
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	use(FIXTURE("trbe"));
	(void)snprintf(sink, sizeof(sink), "trbe%u", (cpu + 1) % 144);
	expect_valid(REQUEST(SINKS(sink)));
	assert_true(cpuset_count(&spec.cpus) == 1 && cpuset_has(&spec.cpus, (cpu + 1) % 144));
	assert_ok(sched_setaffinity(0, sizeof(before), &before));

	use(FIXTURE("uneven"));
	expect_valid(REQUEST());
	assert_true(cpuset_next(&spec.cpus, 2) == CPUS_MAX);
}

TEST(tracers_that_would_yield_nothing_are_refused)
{
	_cleanup_(scratch_done) struct scratch dir = scratch_new();

	scratch_copy_machine(&dir, "shared");
	use(dir.path);
	scratch_write(&dir, "bus/coresight/devices/etm2/mgmt/trcauthstatus", "0x88\n");
	expect_refusal(WIDE(), -ENODEV, "the firmware forbids trace on CPU 2 (TRCAUTHSTATUS)");
	expect_refusal(WIDE(SINKS("tmc_etr0")), -ENODEV, "CPUs that can be traced: 0-1,3");
	expect_valid(WIDE(.cpus = "0-1,3"));

	use(FIXTURE("etr-72-old"));
	expect_refusal(WIDE(), -ENODEV, "no valid trace ID for CPU 48-71; Linux 6.3 has");
	expect_refusal(REQUEST(.cpus = "47-48"), -ENODEV, "CPUs that can be traced: 0-47");
	expect_valid(WIDE(.cpus = "0-47"));
	use(FIXTURE("etr-72"));
	expect_valid(WIDE());
}

TEST(bad_sinks_are_refused_with_the_valid_ones)
{
	use(FIXTURE("juno"));
	expect_refusal(WIDE(SINKS("tpiu0")), -EINVAL,
		       "unknown sink 'tpiu0'; valid sinks: tmc_etf0, tmc_etr0");
	expect_refusal(WIDE(SINKS("tmc_etf1")), -EINVAL, "no CPU reaches");
	expect_refusal(WIDE(SINKS("\033[2J")), -EINVAL, "'\\x1b[2J'");
	use(FIXTURE("trbe"));
	expect_refusal(WIDE(SINKS("tmc_etr0")), -EINVAL, "valid sinks: trbeN for N in 0-143");
}

TEST(default_terms_follow_the_kernel_and_the_tracer)
{
	use(FIXTURE("shared"));
	expect_valid(WIDE());
	assert_int_equal(spec.config[0], BIT(28) | BIT(14));
	assert_int_equal(spec.trcconfigr, BIT(11) | BIT(6));
	expect_valid(WIDE(TERMS({"timestamp", 0}, {"contextid1", 0})));
	assert_int_equal(spec.config[0] | spec.trcconfigr, 0);

	use(FIXTURE("trbe"));
	expect_valid(WIDE());
	assert_int_equal(spec.config[0], BIT(4) | BIT(15));
	assert_int_equal(spec.trcconfigr, BIT(11) | BIT(7) | BIT(15));

	use(FIXTURE("uneven"));
	expect_valid(WIDE(.cpus = "0-1"));
	assert_int_equal(spec.config[0] | spec.trcconfigr, 0);
}

TEST(terms_by_name)
{
	use(FIXTURE("split"));
	expect_valid(WIDE(TERMS({"timestamp", 15}, {"cycacc", 1}, {"cc_threshold", 4095}, {"retstack", 1},
				{"branch_broadcast", 1}, {"autofdo", 1}, {"preset", 9})));
	assert_int_equal(spec.config[0], 0xf9 | BIT(8) | BIT(12) | BIT(14) | BIT(29));
	assert_int_equal(spec.config[2], 0xa7c3dddd00000000);
	assert_int_equal(spec.config[3], 4095);
	assert_int_equal(spec.trcconfigr, BIT(3) | BIT(4) | BIT(6) | BIT(11) | BIT(12));
}

TEST(terms_that_the_kernel_would_fail_silently)
{
	use(FIXTURE("shared"));
	expect_refusal(WIDE(TERMS({"fast", 1})), -EINVAL, "preset, retstack, timestamp, autofdo");
	assert_null(strstr(failure.message, "sinkid"));
	expect_refusal(WIDE(TERMS({"sinkid", 1})), -EINVAL, "name the sink");
	expect_refusal(WIDE(TERMS({"configid", 1})), -EINVAL, "name the configuration");
	expect_refusal(WIDE(TERMS({"timestamp", 2})), -EINVAL, "0 to 1, not 2");
	expect_refusal(WIDE(TERMS({"contextid", 1}, {"contextid1", 0})), -EINVAL, "contradicts");
	expect_refusal(WIDE(TERMS({"contextid2", 1})), -EOPNOTSUPP, "EL2");
	expect_refusal(WIDE(TERMS({"preset", 1})), -EINVAL, "needs a configuration");
	expect_refusal(WIDE(TERMS({"autofdo", 1}, {"preset", 10})), -EINVAL, "0 to 9");
	expect_refusal(WIDE(TERMS({"autofdo", 3})), -EINVAL, "takes no value");

	use(FIXTURE("hikey960"));
	expect_refusal(WIDE(TERMS({"cc_threshold", 4})), -EINVAL, "unknown term");

	use(FIXTURE("uneven"));
	const char *const options[] = {"branch_broadcast", "cycacc", "retstack", "timestamp", "contextid"};
	FOREACH_ELEMENT(option, options) {
		expect_valid(WIDE(.cpus = "0", TERMS({*option, 1})));
		expect_refusal(WIDE(.cpus = "0-1", TERMS({*option, 1})), -EOPNOTSUPP, "tracer of CPU 1 ");
	}
}

TEST(filters)
{
	_cleanup_close_ int file = open("/proc/self/exe", O_RDONLY), folder = open("/", O_RDONLY);
	const struct request_filter range = {"filter", 0x1000, 16, -1}, start = {"start", 0x1000, 0, -1},
				    stop = {"stop", 0x2000, 0, -1};

	use(FIXTURE("uneven"));
	expect_valid(REQUEST(.cpus = "0", FILTERS({"filter", 64, 8, file}, range, range, range)));
	assert_true(spec.filters[0].has_file && spec.filters[0].inode != 0 && !spec.filters[1].has_file);
	expect_valid(WIDE(.cpus = "0", FILTERS(start, stop, start, stop, start, stop, start, stop)));

	expect_refusal(WIDE(.cpus = "0", FILTERS(range, range, range, range, range)), -EOPNOTSUPP,
		       "for 4 address");
	expect_refusal(WIDE(.cpus = "0-1", FILTERS(range, range)), -EOPNOTSUPP,
		       "CPU 1 has comparators for 1");
	expect_refusal(WIDE(.cpus = "0", FILTERS(range, start)), -EOPNOTSUPP, "mixed");
	expect_refusal(WIDE(.cpus = "0", FILTERS(stop)), -EINVAL, "add a start");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"filter", 0, 8, file})), -EOPNOTSUPP, "process or thread");
	expect_refusal(REQUEST(.cpus = "0", FILTERS({"filter", 0, 8, folder})), -EINVAL, "regular file");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"filter", 8, 0, -1})), -EINVAL, "needs a size");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"start", 8, 8, -1})), -EINVAL, "takes no size");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"filter", 8, UINT64_MAX, -1})), -EINVAL, "passes the end");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"start", BIT(63), 0, -1})), -EINVAL, "kernel address");
	expect_refusal(WIDE(.cpus = "0", FILTERS({"tracestop", 8, 0, -1})), -EINVAL, "filter, start, stop");
}

TEST(samples)
{
	use(FIXTURE("shared"));
	expect_valid(REQUEST(.cpus = "0", SAMPLES({.name = "cycles"}, {.name = "page-faults", .period = 1})));
	assert_true(spec.samples[0].frequency == 4000 && spec.samples[0].user && !spec.samples[0].kernel);
	assert_true(spec.samples[1].frequency == 0 && spec.samples[1].period == 1);
	assert_false(spec_is_system_wide(&spec));
	expect_valid(REQUEST(.cpus = "0", SAMPLES({.name = "cpu-clock", .kernel = CHOICE_YES})));
	assert_true(spec_is_system_wide(&spec));

	expect_refusal(WIDE(SAMPLES({.name = "sched:sched_switch"})), -EINVAL,
		       "cpu-clock, page-faults, cycles");
	expect_refusal(WIDE(SAMPLES({.period = 1})), -EINVAL, "unknown sampling event");
	expect_refusal(WIDE(SAMPLES({.name = "cycles", .period = 1, .frequency = 1})), -EINVAL, "not both");
	expect_refusal(WIDE(SAMPLES({.name = "cycles", .frequency = 100001})), -EINVAL, "100000 Hz");
	expect_refusal(WIDE(SAMPLES({.name = "cycles", .user = CHOICE_NO})), -EINVAL, "sample nothing");
}

TEST(sizes)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	use(FIXTURE("split"));
	expect_valid(WIDE(.aux_size = 1));
	assert_int_equal(spec.aux_size, 2 * page);
	expect_valid(WIDE(.aux_size = 4 * MIB + 1));
	assert_int_equal(spec.aux_size, 8 * MIB);
	assert_int_equal(spec_ring_bytes(&spec, topology),
			 4 * (8 * MIB + spec.data_size + page) + 2 * 8 * MIB);
	expect_refusal(WIDE(.aux_size = GIB + 1), -EINVAL, "1 GiB");
	expect_refusal(WIDE(.flight_size = UINT64_MAX), -EINVAL, "64 GiB");

	use(FIXTURE("trbe"));
	expect_valid(WIDE(.cpus = "0-15"));
	assert_int_equal(spec.aux_size, 4 * MIB);
	expect_valid(WIDE());
	assert_int_equal(spec.aux_size, 2 * MIB);
	expect_valid(WIDE(.aux_size = 1));
	assert_int_equal(spec.aux_size, 16 * page);
	budget = 64 * MIB;
	expect_valid(WIDE());
	assert_int_equal(spec.aux_size, 256 * KIB);
	assert_true(spec_ring_bytes(&spec, topology) <= budget);
	budget = GIB;

	use(FIXTURE("memories"));
	expect_valid(WIDE());
	assert_int_equal(spec.routes[0].buffer_size, 64 * KIB);
	assert_int_equal(spec.routes[1].buffer_size, 32 * KIB);
	assert_int_equal(spec.routes[2].buffer_size, 2 * MIB);
	assert_int_equal(spec.routes[3].buffer_size, 0);
}

TEST(every_option_tells_sessions_apart)
{
	_cleanup_close_ int file = open("/proc/self/exe", O_RDONLY),
			    other = open(SOURCE_DIR "/LICENSE", O_RDONLY);
	const struct request *const requests[] = {
		REQUEST(.cpus = "0"),
		REQUEST(.cpus = "0-1"),
		WIDE(.cpus = "0"),
		REQUEST(.cpus = "0", .scope = "thread", .inherit = CHOICE_YES),
		REQUEST(.cpus = "0", .inherit = CHOICE_NO),
		REQUEST(.cpus = "0", .on_exec = CHOICE_YES),
		REQUEST(.cpus = "0", .kernel = CHOICE_YES),
		REQUEST(.cpus = "0", .kernel = CHOICE_YES, .user = CHOICE_NO),
		REQUEST(.cpus = "0", .drain = "off"),
		REQUEST(.cpus = "0", .aux_size = MIB),
		REQUEST(.cpus = "0", .flight_size = MIB),
		REQUEST(.cpus = "0", SINKS("tmc_etf0")),
		REQUEST(.cpus = "0", TERMS({"cc_threshold", 8})),
		REQUEST(.cpus = "0", TERMS({"autofdo", 1})),
		REQUEST(.cpus = "0", FILTERS({"start", 8, 0, file})),
		REQUEST(.cpus = "0", FILTERS({"filter", 8, 8, file})),
		REQUEST(.cpus = "0", FILTERS({"filter", 8, 4, file})),
		REQUEST(.cpus = "0", FILTERS({"filter", 4, 8, file})),
		REQUEST(.cpus = "0", FILTERS({"filter", 8, 8, other})),
		REQUEST(.cpus = "0", FILTERS({"filter", 8, 8, -1})),
		REQUEST(.cpus = "0", SAMPLES({.name = "cycles"})),
		REQUEST(.cpus = "0", SAMPLES({.name = "cpu-clock"})),
		REQUEST(.cpus = "0", SAMPLES({.name = "page-faults"})),
		REQUEST(.cpus = "0", SAMPLES({.name = "cycles", .frequency = 99})),
		REQUEST(.cpus = "0", SAMPLES({.name = "cycles", .period = 99})),
		REQUEST(.cpus = "0", SAMPLES({.name = "cycles", .kernel = CHOICE_YES})),
	};
	static struct spec first;

	use(FIXTURE("clusters"));
	FOREACH_ELEMENT(a, requests) {
		expect_valid(*a);
		first = spec;
		FOREACH_ELEMENT(b, requests) {
			expect_valid(*b);
			assert_int_equal(spec_equal(&first, &spec), a == b);
		}
	}

	/* A reused number is another target, and a default spelled out is the same request. */
	spec.target.start_ticks++;
	assert_false(spec_equal(&first, &spec));
	expect_valid(REQUEST(.cpus = "0"));
	first = spec;
	expect_valid(REQUEST(.cpus = "0", .aux_size = 4 * MIB, SINKS("tmc_etr0"), TERMS({"timestamp", 1})));
	assert_true(spec_equal(&first, &spec));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(missing_hardware_is_the_first_complaint),
		cmocka_unit_test(defaults),
		cmocka_unit_test(targets_must_suit_the_scope),
		cmocka_unit_test(cpus_follow_the_affinity),
		cmocka_unit_test(bad_cpus_are_refused_with_the_valid_ones),
		cmocka_unit_test(sinks_narrow_only_the_default_cpus),
		cmocka_unit_test(an_affinity_is_no_ground_for_refusal),
		cmocka_unit_test(tracers_that_would_yield_nothing_are_refused),
		cmocka_unit_test(bad_sinks_are_refused_with_the_valid_ones),
		cmocka_unit_test(default_terms_follow_the_kernel_and_the_tracer),
		cmocka_unit_test(terms_by_name),
		cmocka_unit_test(terms_that_the_kernel_would_fail_silently),
		cmocka_unit_test(filters),
		cmocka_unit_test(samples),
		cmocka_unit_test(sizes),
		cmocka_unit_test(every_option_tells_sessions_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
