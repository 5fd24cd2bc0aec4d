# shellcheck shell=bash
# Runs that are longer than the buffer, and the honesty of the word "complete".

scenario auto_outlasts_the_buffer kernel=6.12
auto_outlasts_the_buffer() {
	as alice sinkctl record -m,2M --summary summary -- alpha 300000
	(($(jq .bytes summary) > 2 << 20)) || fail "no more than one buffer was kept"
	expect_calls_as_reported alpha 300000
}

scenario gapless_is_exact topology=shared,clusters kernel=7.3
gapless_is_exact() {
	local sink=tmc_etr0
	[[ ! -e /sys/bus/coresight/devices/tmc_etf0 ]] || sink=tmc_etf0
	as alice taskset -c 1 sinkctl record --sink $sink -m,1M --drain gapless --summary summary -- alpha 300000
	expect_complete summary
	expect_calls perf.data alpha 300000
}

# expect_calls_as_reported FUNCTION COUNT: all if the summary says complete, and in no case more
expect_calls_as_reported() {
	if [[ $(jq -r .completeness summary) == complete ]]; then
		expect_calls perf.data "$1" "$2"
	else
		expect_calls perf.data "$1" "0..$2"
	fi
}

scenario cpu_wide_outlasts_the_buffer kernel=7.3
cpu_wide_outlasts_the_buffer() {
	sinkctl record -e cs_etm//u -m,2M --summary summary -a -- alpha 200000
	(($(jq .bytes summary) > 2 << 20)) || fail "no more than one buffer was kept"
	expect_calls_as_reported alpha 200000
}

scenario racing_threads_are_never_called_complete_wrongly kernel=7.3
racing_threads_are_never_called_complete_wrongly() {
	local round
	for round in 1 3; do
		as alice sinkctl record --summary summary -- in-threads --rounds $((round * round)) --pause 300 200 200 200
		expect_calls_as_reported 'in_thread_[0-2]' $((round * round * 600))
	done
}

scenario identical_runs_are_all_kept kernel=7.3
identical_runs_are_all_kept() {
	as alice sinkctl record -e cs_etm/timestamp=0/u --summary summary -- alpha --rounds 100 --pause 1000 10
	expect_complete summary
	expect_calls perf.data alpha 1000
}

log_is_trimmed() { # WORKER
	(($(stat -L -c '%s - %b * %B' "$(find "/proc/$1/fd" -lname '*sinkd-log*')") > 2 << 20))
}

has_written() { # PID BYTES
	[[ $(<"/proc/$1/io") =~ wchar:\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= $2))
}

# record_with_a_late_reader WORKLOAD...: which stands at the gates go and end, and makes 14 MB of trace.
# Holds only slow the target, so the script must not be late: it has CPU 3, and forks nothing meanwhile.
record_with_a_late_reader() {
	spawn alice taskset -c 0-2 sinkctl record --drain gapless --log-size 8M --summary summary -- "$@"
	local recorder=$! worker
	await_gate go
	worker=$(pgrep -x sinkd-capture)
	mkfifo silent
	kill -STOP $recorder
	open_gate go
	wait_for has_written "$worker" $((6 << 20))
	read -r -t 0.5 <>silent || true # in which a target that is not held overruns the log
	kill -CONT $recorder
	await_gate end
	wait_for log_is_trimmed "$worker"
	open_gate end
	expect_exit 0 $recorder
}

# The stopped reader's pipe refers to pages that the log lets go of, which here are huge.
scenario gapless_waits_for_a_slow_reader kernel=6.12
gapless_waits_for_a_slow_reader() {
	local knob=/sys/kernel/mm/transparent_hugepage/shmem_enabled
	defer sh -c "echo $(sed -E 's/.*\[(.*)].*/\1/' $knob) >$knob"
	echo always >$knob
	record_with_a_late_reader taskset -c 1 alpha --wait go --linger end 1000000
	expect_complete summary
	expect_calls perf.data alpha 1000000
}

scenario gapless_with_two_threads kernel=6.12
gapless_with_two_threads() {
	record_with_a_late_reader in-threads --wait go --linger end 500000 500000
	jq -e 'all(.gaps[]; .cause != "slow-reader")' summary >/dev/null || fail "the threads outran the reader"
	expect_calls_as_reported in_thread_0 500000
	expect_calls_as_reported in_thread_1 500000
}

scenario gapless_goes_on_without_a_taken_cpu kernel=7.3
gapless_goes_on_without_a_taken_cpu() {
	spawn alice sinkctl record --drain gapless -m,1M --summary summary \
		-- taskset -c 0,1 in-threads --wait go 200000 200000
	local recorder=$!
	await_gate go
	spawn root chrt -f 60 taskset -c 3 sh -c 'echo >go; while :; do :; done'
	expect_exit 0 $recorder
	(($(jq .bytes summary) > 2 << 20)) || fail "the sink was not drained while both ran"
}

scenario a_stuck_reader_freezes_nothing kernel=7.3
a_stuck_reader_freezes_nothing() {
	spawn alice sinkctl record --drain gapless -m,1M --log-size 2M --summary summary \
		-- alpha --wait go --linger end 1000000
	local recorder=$!
	await_gate go
	kill -STOP $recorder
	open_gate go
	await_gate end
	kill -CONT $recorder
	open_gate end
	expect_exit 0 $recorder
	expect_gap summary slow-reader
}

has_read_since() { # PID BYTES
	(($(bytes_read "$1") > $2 + (1 << 20)))
}

bytes_read() { # PID
	awk '$1 == "rchar:" { print $2 }' "/proc/$1/io"
}

# dd never sleeps, and spends so long in the kernel that its trace fits the buffer.
scenario a_snapshot_drains_a_running_target kernel=6.12
a_snapshot_drains_a_running_target() {
	local lease bytes=0
	spawn alice taskset -c 3 dd if=/dev/urandom of=/dev/null bs=256K
	local target=$!
	wait_for has_read_since $target 0
	lease=$(as alice sinkctl acquire --drain off -p $target)
	for _ in 1 2; do
		wait_for has_read_since $target "$(bytes_read $target)"
		as alice sinkctl snapshot "$lease" --summary summary -o perf.data
		expect_complete summary
		(($(jq .bytes summary) > bytes)) || fail "the snapshot brought nothing new"
		bytes=$(jq .bytes summary)
	done

	# Where sinkd may not run, it can drain only by turning the trace off, and says so.
	defer systemctl set-property --runtime sinkd AllowedCPUs=
	systemctl set-property --runtime sinkd AllowedCPUs=0-2
	as alice sinkctl snapshot "$lease" --summary summary -o perf.data
	expect_gap summary drain-window
	(($(jq .bytes summary) > bytes)) || fail "the snapshot left trace in the sink"
}

worker_switches() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' /proc/"$(pgrep -x sinkd-capture)"/task/*/status
}

worker_sleeps_for_a_second() {
	local before
	before=$(worker_switches)
	sleep 1
	[[ $(worker_switches) == "$before" ]]
}

scenario an_idle_worker_does_not_wake kernel=6.12
an_idle_worker_does_not_wake() {
	local lease
	spawn alice alpha --wait go --rounds 1000000 --pause 1000 10
	await_gate go
	lease=$(as alice sinkctl acquire -p $!)
	wait_for worker_sleeps_for_a_second

	open_gate go
	not worker_sleeps_for_a_second
	as alice sinkctl stop "$lease"
	wait_for worker_sleeps_for_a_second
}
