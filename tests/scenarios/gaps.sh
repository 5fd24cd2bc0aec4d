# shellcheck shell=bash
# Every loss is reported with its cause, and what is not lost still arrives.

scenario a_setuid_child kernel=7.3
a_setuid_child() {
	install -m 4755 "$(command -v beta)" /usr/local/bin/setuid-beta
	defer rm /usr/local/bin/setuid-beta
	as alice taskset -c 1 sinkctl record --summary summary -- sh -c 'alpha 3000; setuid-beta 500; exec alpha 7000'
	expect_gap summary privileged-exec setuid
	expect_summary summary gap_counts '{"privileged-exec":1}'
	expect_calls perf.data alpha 10000
	expect_calls perf.data beta 0
}

# contend TAKE GIVE-BACK: alice's first program runs between the two functions, her second afterwards
contend() {
	spawn alice taskset -c 1 sinkctl record --summary summary \
		-- sh -c 'beta --wait taken 500; exec alpha --wait free --rounds 5 --pause 200000 2000' 2>messages
	local recorder=$!
	await_gate taken
	$1
	open_gate taken
	await_gate free
	$2
	open_gate free
	expect_exit 0 $recorder

	expect_gap summary contention 'outside sinkd.*root perf.*sysfs.*tmc_etr0'
	expect_match messages contention
	expect_calls perf.data beta 0
	# The kernel turns the event off once more, after its next good run.
	expect_calls perf.data alpha 6000..10000
}

sink_is_on() {
	(($(</sys/bus/coresight/devices/tmc_etr0/mgmt/ctl) & 1))
}

start_root_perf() {
	taskset -c 2 perf record -q --no-bpf-event -N -B -e cs_etm//u --per-thread -o foreign.data \
		-- taskset -c 3 chrt -f 1 sh -c ': >spinning; while [ -e spinning ]; do :; done' &
	intruder=$!
	wait_for test -e spinning
	wait_for sink_is_on
}

stop_root_perf() {
	rm spinning
	wait "$intruder"
}

scenario a_root_perf_takes_the_sink topology=shared kernel=6.12
a_root_perf_takes_the_sink() {
	contend start_root_perf stop_root_perf
}

enable_by_sysfs() {
	set_file /sys/bus/coresight/devices/tmc_etr0/enable_sink 1
	set_file /sys/bus/event_source/devices/cs_etm/cpu3/enable_source 1
}

disable_by_sysfs() {
	echo 0 >/sys/bus/event_source/devices/cs_etm/cpu3/enable_source
	echo 0 >/sys/bus/coresight/devices/tmc_etr0/enable_sink
}

scenario a_sysfs_user_takes_the_sink topology=shared kernel=7.3
a_sysfs_user_takes_the_sink() {
	contend enable_by_sysfs disable_by_sysfs
}

scenario a_cpu_wide_perf_is_in_the_way kernel=7.3
a_cpu_wide_perf_is_in_the_way() {
	perf record -q --no-bpf-event -N -B -e cs_etm//u -C 3 -o foreign.data -- alpha --wait go 1 &
	await_gate go
	expect_status 75 as alice sinkctl record -- touch ran
	expect_stderr 'outside sinkd'
	[[ ! -e ran ]] || fail "the command ran"
}

scenario time_on_an_uncovered_cpu topology=split kernel=6.12
time_on_an_uncovered_cpu() {
	as alice taskset -c 0 sinkctl record --sink tmc_etr0 --summary summary \
		-- sh -c 'taskset -c 3 beta 500; exec alpha 10000'
	expect_gap summary untraced-cpu 'CPU 3'
	expect_calls perf.data alpha 10000
	expect_calls perf.data beta 0

	# One that is there all along leaves no switch record.
	spawn alice taskset -c 3 sh -c 'while :; do :; done'
	local spinner=$!
	wait_for grep -qx sh /proc/$spinner/comm
	chrt -f -p 1 $spinner
	taskset -p -c 0,3 $spinner
	expect_status 65 as alice sinkctl record --sink tmc_etr0 --summary summary -p $spinner -- true
	expect_gap summary untraced-cpu 'CPU 3'
}

report_warns() {
	perf report -f --stdio --itrace=i1000000i >printed 2>&1
	expect_match printed 'lost'
}

scenario a_sink_that_wraps topology=shared kernel=6.12
a_sink_that_wraps() {
	local cpu
	# Before Linux 7.3, a truncation spares the event on CPU 0.
	for cpu in 0 1; do
		as alice taskset -c $cpu sinkctl record --drain off -m,1M --summary summary \
			-- sh -c 'beta 1000000; sleep 0.5; exec alpha 10000'
		jq -e '.gap_counts["sink-wrap"] + .gap_counts["ring-full"] > 0' summary
		expect_calls perf.data alpha 10000
	done
	on_host perf.data report_warns
}

scenario a_cpu_goes_offline_under_a_task kernel=7.3
a_cpu_goes_offline_under_a_task() {
	spawn alice sinkctl record --summary summary \
		-- taskset -c 2 sh -c 'alpha --wait first 3000; exec taskset -c 2 alpha --wait second --linger end 7000'
	local recorder=$!
	await_gate first
	set_file /sys/devices/system/cpu/cpu2/online 0
	echo 1 >/sys/devices/system/cpu/cpu2/online
	open_gate first
	open_gate second
	open_gate end
	expect_exit 0 $recorder
	expect_calls perf.data alpha 10000
}

traces_cpus() { # COUNT: the worker has two mappings for each
	(($(grep -c perf_event /proc/"$(pgrep -x sinkd-capture)"/maps) == 2 * $1))
}

scenario a_cpu_goes_offline_cpu_wide
a_cpu_goes_offline_cpu_wide() {
	local lease
	lease=$(sinkctl acquire -e cs_etm//u -C 2,3)
	taskset -c 2 alpha 3000
	taskset -p -c 0,1 $BASHPID
	set_file /sys/devices/system/cpu/cpu2/online 0
	wait_for traces_cpus 1
	taskset -c 3 beta 1000
	echo 1 >/sys/devices/system/cpu/cpu2/online
	wait_for traces_cpus 2
	sinkctl snapshot "$lease" -o /dev/null # answered only once the CPU is enabled again
	taskset -c 2 alpha 7000

	sinkctl release "$lease"
	sinkctl attach "$lease" --summary summary -o perf.data
	expect_gap summary cpu-offline 'CPU 2'
	expect_calls perf.data alpha 10000
	expect_calls --perf 7.3 perf.data alpha 10000
	# perf 6.1 loses the symbol of at most one branch at each drain.
	expect_calls --perf 6.1 perf.data alpha "$((10000 - $(jq .chunks summary)))..10000"
	expect_calls perf.data beta 1000
}
