/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "fixture.h"
#include "sysfs.h"
#include "text.h"
#include "topology.h"

DEFINE_CLEANUP(struct topology *, topology_free)
#define _cleanup_topology_ _cleanup_(topology_freep)

static struct topology *load(const char *root)
{
	struct topology *topology = NULL;

	assert_ok(topology_new(root, &topology));
	return topology;
}

static void expect_sinks(const struct topology *topology, const char *expected)
{
	char text[1024] = "";

	for (unsigned i = 0; i < topology_n_devices(topology); i++) {
		const struct device *device = topology_device(topology, i);

		assert_int_equal(device->index, i);
		if (device->is_sink)
			text_append(text, sizeof(text), "%s%s:%s[%s]", *text ? " " : "", device->name,
				    device_kind_name(device->kind), CPUSET_TEXT(&device->cpus));
	}
	assert_string_equal(text, expected);
}

static void expect_path(const struct topology *topology, unsigned cpu, const struct device *sink,
			const char *expected)
{
	char text[1024] = "";
	struct path path;

	assert_non_null(sink);
	assert_ok(topology_path(topology, cpu, sink, &path));
	for (size_t i = 0; i < path.length; i++)
		text_append(text, sizeof(text), "%s%s", i > 0 ? " " : "", path.devices[i]->name);
	assert_string_equal(text, expected);
}

static void expect_default_path(const struct topology *topology, unsigned cpu, const char *expected)
{
	expect_path(topology, cpu, topology_default_sink(topology, cpu), expected);
}

static void expect_unusable(const struct topology *topology, const char *why)
{
	struct failure failure;

	assert_int_equal(topology_check(topology, &failure), -ENODEV);
	assert_contains(failure.message, why);
}

TEST(no_coresight_is_empty)
{
	_cleanup_topology_ struct topology *topology = load(FIXTURE("none"));

	assert_int_equal(topology_n_devices(topology), 0);
	assert_null(topology_default_sink(topology, 0));
	assert_int_equal(topology_refresh(topology), 0);
	expect_unusable(topology, "no cs_etm PMU");
}

TEST(split_board)
{
	_cleanup_topology_ struct topology *topology = load(FIXTURE("split"));
	const struct device *first = topology_find_sink(topology, "tmc_etr0");
	struct path path;

	expect_sinks(topology, "tmc_etr0:etr[0-1] tmc_etr1:etr[2-3]");
	expect_default_path(topology, 3, "etm3 funnel1 tmc_etr1");
	assert_int_equal(topology_path(topology, 3, first, &path), -ENOENT);
	assert_int_equal(topology_path(topology, CPUS_MAX, first, &path), -ENOENT);
	assert_int_not_equal(first->sink_id, topology_find_sink(topology, "tmc_etr1")->sink_id);
	assert_null(topology_find_sink(topology, "funnel0"));
}

TEST(juno_leaves_out_the_tpiu)
{
	_cleanup_topology_ struct topology *topology = load(FIXTURE("juno"));

	expect_sinks(topology, "tmc_etf0:etf[0-5] tmc_etf1:etf[] tmc_etr0:etr[0-5]");
	expect_default_path(topology, 1, "etm1 funnel1 funnel0 tmc_etf0 funnel4 replicator0 tmc_etr0");
	expect_path(topology, 0, topology_find_sink(topology, "tmc_etf0"), "etm0 funnel2 funnel0 tmc_etf0");
}

TEST(hikey_prefers_the_etr_then_the_nearest_etf)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();
	scratch_copy_machine(&sys, "hikey960");
	_cleanup_topology_ struct topology *topology = load(sys.path);

	expect_sinks(topology, "tmc_etf0:etf[0-3] tmc_etf1:etf[4-7] tmc_etf2:etf[0-7] tmc_etr0:etr[0-7]");
	expect_default_path(topology, 5,
			    "etm5 funnel1 tmc_etf1 funnel2 funnel3 tmc_etf2 replicator0 tmc_etr0");

	scratch_rename(&sys, SYSFS_PMU "/sinks/tmc_etr0", "gone");
	assert_int_equal(topology_refresh(topology), 1);
	expect_default_path(topology, 5, "etm5 funnel1 tmc_etf1");
}

TEST(replicator_reaches_both_sinks)
{
	_cleanup_topology_ struct topology *topology = load(FIXTURE("replicator"));

	expect_sinks(topology, "etb0:etb[0-3] tmc_etr0:etr[0-3]");
	expect_default_path(topology, 0, "etm0 funnel0 replicator0 tmc_etr0");
	expect_path(topology, 0, topology_find_sink(topology, "etb0"), "etm0 funnel0 replicator0 etb0");
}

TEST(each_cpu_has_its_own_trbe)
{
	_cleanup_topology_ struct topology *topology = load(FIXTURE("trbe"));

	assert_int_equal(topology_n_devices(topology), 2 * 144);
	expect_default_path(topology, 143, "ete143 trbe143");
	for (unsigned cpu = 0; cpu < 144; cpu++) {
		const struct device *sink = topology_default_sink(topology, cpu);

		assert_int_equal(sink->kind, DEVICE_TRBE);
		assert_int_equal(sink->index, 144 + cpu);
		assert_int_equal(cpuset_count(&sink->cpus), 1);
	}
}

TEST(devices_keep_their_place_when_a_driver_returns)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();
	scratch_copy_machine(&sys, "shared");
	_cleanup_topology_ struct topology *topology = load(sys.path);
	const struct device *sink = topology_find_sink(topology, "tmc_etr0");

	assert_int_equal(topology_refresh(topology), 0);
	scratch_rename(&sys, SYSFS_DEVICES "/tmc_etr0", "device");
	scratch_rename(&sys, SYSFS_PMU "/sinks/tmc_etr0", "sink");
	assert_int_equal(topology_refresh(topology), 1);
	assert_false(sink->is_sink);
	expect_unusable(topology, "no CoreSight sink");

	scratch_rename(&sys, "device", SYSFS_DEVICES "/tmc_etr0");
	scratch_rename(&sys, "sink", SYSFS_PMU "/sinks/tmc_etr0");
	assert_int_equal(topology_refresh(topology), 1);
	assert_ptr_equal(topology_default_sink(topology, 0), sink);

	scratch_rename(&sys, SYSFS_DEVICES "/funnel0", "device");
	assert_int_equal(topology_refresh(topology), 1);
	expect_unusable(topology, "coresight-funnel");
}

TEST(a_tracer_is_probed_once_its_cpu_is_online)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();
	struct sinkd_wire_tracer tracer;

	scratch_copy_machine(&sys, "shared");
	scratch_write(&sys, "devices/system/cpu/online", "0-2\n");
	scratch_write(&sys, SYSFS_PMU "/cpu3/trcidr/trcidr0", "0x0\n");
	_cleanup_topology_ struct topology *topology = load(sys.path);
	assert_null(topology_tracer(topology, 3));
	assert_int_equal(tracer_read(sys.path, 3, &tracer), -ENODEV);

	scratch_write(&sys, "devices/system/cpu/online", "0-3\n");
	scratch_write(&sys, SYSFS_PMU "/cpu3/trcidr/trcidr0", "0x28000ea1\n");
	assert_int_equal(topology_refresh(topology), 0);
	assert_int_equal(topology_tracer(topology, 3)->address_comparators, 8);
	assert_string_equal(CPUSET_TEXT(topology_online_cpus(topology)), "0-3");
}

TEST(a_loop_in_the_wiring_is_harmless)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();

	scratch_copy_machine(&sys, "shared");
	scratch_rename(&sys, SYSFS_DEVICES "/funnel0/connections/out:0",
		       SYSFS_DEVICES "/funnel0/connections/out:1");
	assert_ok(symlink("../../etm1", SCRATCH_PATH(&sys, SYSFS_DEVICES "/funnel0/connections/out:0")));
	_cleanup_topology_ struct topology *topology = load(sys.path);
	expect_default_path(topology, 0, "etm0 funnel0 tmc_etr0");
}

TEST(sysfs_users_are_seen)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();
	scratch_copy_machine(&sys, "shared");
	_cleanup_topology_ struct topology *topology = load(sys.path);
	const struct device *sink = topology_default_sink(topology, 0),
			    *tracer = topology_device(topology, 0);

	assert_false(topology_enabled_by_sysfs(topology, sink) ||
		     topology_enabled_by_sysfs(topology, tracer));
	scratch_write(&sys, SYSFS_DEVICES "/tmc_etr0/enable_sink", "1\n");
	scratch_write(&sys, SYSFS_DEVICES "/etm0/enable_source", "1\n");
	assert_true(topology_enabled_by_sysfs(topology, sink) && topology_enabled_by_sysfs(topology, tracer));
}

TEST(formats_may_be_scattered_and_strange_ones_are_skipped)
{
	_cleanup_(scratch_done) struct scratch sys = scratch_new();
	uint64_t config[PMU_CONFIG_WORDS] = {0};
	struct pmu pmu;

	scratch_copy_machine(&sys, "shared");
	scratch_write(&sys, SYSFS_PMU "/format/scattered", "config1:1,6-7,63\n");
	scratch_write(&sys, SYSFS_PMU "/format/newer", "config4:0\n");
	scratch_write(&sys, SYSFS_PMU "/format/wide", "config:60-64\n");
	scratch_write(&sys, SYSFS_PMU "/events/odd", "newer=1\n");
	assert_ok(pmu_read(sys.path, &pmu));
	assert_true(!pmu_find_format(&pmu, "newer") && !pmu_find_format(&pmu, "wide") &&
		    !pmu_find_event(&pmu, "odd"));

	assert_int_equal(pmu_format_max(pmu_find_format(&pmu, "scattered")), 15);
	pmu_format_set(pmu_find_format(&pmu, "scattered"), config, 0xb);
	assert_int_equal(config[1], 0x8000000000000042);
	assert_int_equal(pmu_find_event(&pmu, "autofdo")->n_presets, 9);
}

TEST(tracer_registers)
{
	struct sinkd_wire_tracer tracer;

	assert_ok(tracer_read(FIXTURE("hikey960"), 7, &tracer));
	assert_true(tracer.kind == SINKD_TRACER_ETM4 && tracer.cpu == 7 && tracer.ts_source == -1);
	assert_true(tracer.trcidr0 == 0x28000ea1 && tracer.trcidr1 == 0x4100f403 && tracer.trcidr2 == 0x488);
	assert_int_equal(tracer.trcauthstatus, 0xcc);

	assert_ok(tracer_read(FIXTURE("trbe"), 100, &tracer));
	assert_true(tracer.kind == SINKD_TRACER_ETE && tracer.ts_source == 1 &&
		    tracer.trcdevarch == 0x47705a13);
	assert_int_equal(tracer_read(FIXTURE("uneven"), 2, &tracer), -ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_coresight_is_empty),
		cmocka_unit_test(split_board),
		cmocka_unit_test(juno_leaves_out_the_tpiu),
		cmocka_unit_test(hikey_prefers_the_etr_then_the_nearest_etf),
		cmocka_unit_test(replicator_reaches_both_sinks),
		cmocka_unit_test(each_cpu_has_its_own_trbe),
		cmocka_unit_test(devices_keep_their_place_when_a_driver_returns),
		cmocka_unit_test(a_tracer_is_probed_once_its_cpu_is_online),
		cmocka_unit_test(a_loop_in_the_wiring_is_harmless),
		cmocka_unit_test(sysfs_users_are_seen),
		cmocka_unit_test(formats_may_be_scattered_and_strange_ones_are_skipped),
		cmocka_unit_test(tracer_registers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
