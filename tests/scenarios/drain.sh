# shellcheck shell=bash
# Runs that are longer than the buffer, and the honesty of the word "complete".

# expect_calls_as_reported FUNCTION COUNT FLOOR: all if the summary says complete, and otherwise at least FLOOR.
# A call takes about 14.5 bytes, so a buffer of 1 MiB holds 72,000. The workload must be --steady if its sink
# can wrap: the tracer is then off until the worker turns it on, and an untraced workload would end in that moment.
expect_calls_as_reported() {
	if [[ $(jq -r .completeness summary) == complete ]]; then
		expect_calls perf.data "$1" "$2"
	else
		expect_calls perf.data "$1" "$3..$2"
	fi
}

# expect_nothing_lost FUNCTION COUNT RING-MIB: but for a TRBE's pauses, which are one gap, and one in each lap of a ring
expect_nothing_lost() {
	local pauses=0
	if has_per_cpu_sinks && [[ $(jq -r .completeness summary) != complete ]]; then
		expect_summary summary completeness possible-gaps 'gaps | map(.cause)' '["sink-pause"]'
		pauses=$(count_pauses summary)
		[[ ! ${3:-} ]] || ((pauses <= $(jq .bytes summary) / ($3 << 20) + 1)) || fail "$pauses pauses are too many"
	else
		expect_complete summary
	fi
	expect_calls perf.data "$1" "$(($2 - 4 * pauses))..$2"
}

# A busy host can stall one emulated CPU while the others run. On one CPU, worker and target stall together.
# The weight keeps the scheduler from making up to the target for a stall that fell in the worker's turn.
confine_sinkd() { # CPUS
	defer systemctl set-property --runtime sinkd AllowedCPUs= CPUWeight=
	systemctl set-property --runtime sinkd AllowedCPUs="$1" CPUWeight=10000
}

scenario auto_outlasts_the_buffer topology=shared,server kernel=6.12
auto_outlasts_the_buffer() {
	as alice sinkctl record -m,2M --summary summary -- alpha --steady 1800000
	expect_calls_as_reported alpha 1800000 600000

	confine_sinkd 1
	as alice sinkctl record -m,2M --summary summary -- taskset -c 1 alpha 600000
	expect_nothing_lost alpha 600000 2
}

scenario auto_suits_a_small_etr topology=shared kernel=6.12
auto_suits_a_small_etr() {
	shrink_etr_buffers
	confine_sinkd 1
	as alice sinkctl record -m,32M --summary summary -- taskset -c 1 alpha 600000
	(($(</sys/bus/coresight/devices/tmc_etr0/mgmt/rsz) * 4 <= 4 << 20)) || fail "the ETR's buffer was not shrunk"
	expect_nothing_lost alpha 600000
}

# The stops may take as long as the target runs, and half a second more. The target runs for a fixed time,
# because a wrap turns the tracer off for a moment, in which a fast host finishes a million calls.
scenario auto_suits_a_slow_etr topology=shared kernel=6.12
auto_suits_a_slow_etr() {
	local start usec
	systemctl start sinkd
	slow_etr_stop 30000
	start=${EPOCHREALTIME/[.,]/}
	expect_status 124 as alice sinkctl record -m,1M --summary summary -- taskset -c 1 timeout 4 timed 1 10000000000
	usec=$((${EPOCHREALTIME/[.,]/} - start))
	(($(jq .chunks summary) * 30000 <= usec / 2 + 500000)) || fail "$(jq .chunks summary) stops in $usec us"
	(($(jq .bytes summary) > 4 << 20)) || fail "the sink was hardly drained"
}

scenario gapless_is_exact topology=shared,clusters kernel=7.3
gapless_is_exact() {
	local sink=tmc_etr0
	[[ ! -e /sys/bus/coresight/devices/tmc_etf0 ]] || sink=tmc_etf0
	as alice taskset -c 0,1 sinkctl record --sink $sink -m,1M --drain gapless --summary summary -- alpha 300000
	expect_complete summary
	expect_calls perf.data alpha 300000
}

# Binds the sleeping worker to CPU 1 and shuts it out of there, while the target runs on CPU 0.
shut_out_the_worker() { # WORKER
	taskset -p -c 1 "$1"
	chrt -f -p 60 $BASHPID
	taskset -p -c 1 $BASHPID
	: >go
	local end=$((${EPOCHREALTIME/[.,]/} + 200000))
	while ((${EPOCHREALTIME/[.,]/} < end)); do :; done
}

scenario gapless_outlasts_a_late_worker topology=shared,server kernel=7.3
gapless_outlasts_a_late_worker() {
	spawn alice sinkctl record --drain gapless -m,1M --summary summary -- taskset -c 0 alpha --wait go 500000
	local recorder=$!
	await_gate go
	(shut_out_the_worker "$(pgrep -x sinkd-capture)")
	expect_exit 0 $recorder
	expect_nothing_lost alpha 500000
}

# QEMU's main thread is away for as long as the target takes to fill its buffer several times.
scenario gapless_outlasts_a_busy_host topology=shared kernel=7.3
gapless_outlasts_a_busy_host() {
	need_board
	spawn alice sinkctl record --drain gapless -m,1M --summary summary -- taskset -c 0 alpha --wait go 600000
	local recorder=$!
	await_gate go
	board-switch starve-qemu 200000
	open_gate go
	expect_exit 0 $recorder
	expect_nothing_lost alpha 600000
}

scenario cpu_wide_outlasts_the_buffer topology=shared,server kernel=7.3
cpu_wide_outlasts_the_buffer() {
	sinkctl record -e cs_etm//u -m,2M --summary summary -a -- alpha --steady 1800000
	expect_calls_as_reported alpha 1800000 600000

	# The worker moves to the one traced CPU, so a stall of another cannot make it late.
	sinkctl record -e cs_etm//u -m,2M --drain gapless --summary summary -C 1 -- taskset -c 1 alpha 300000
	expect_nothing_lost alpha 300000 2
}

# One race can cost a whole round, and the first run has only one.
scenario racing_threads_are_never_called_complete_wrongly topology=shared kernel=7.3
racing_threads_are_never_called_complete_wrongly() {
	local rounds
	for rounds in 1 20; do
		as alice sinkctl record --summary summary -- in-threads --rounds $rounds --pause 300 200 200 200
		expect_summary summary 'gaps | map(select(.cause != "sink-race"))' '[]'
		expect_calls_as_reported 'in_thread_[0-2]' $((rounds * 600)) $((rounds > 1 ? 1200 : 0))
	done
}

has_read_since() { # PID BYTES
	(($(bytes_read "$1") > $2 + (1 << 20)))
}

bytes_read() { # PID
	awk '$1 == "rchar:" { print $2 }' "/proc/$1/io"
}

# expect_growing_snapshots LEASE PID: of a target that keeps reading, and so keeps making trace
expect_growing_snapshots() {
	local bytes=0
	for _ in 1 2; do
		wait_for has_read_since "$2" "$(bytes_read "$2")"
		as alice sinkctl snapshot "$1" --summary summary -o perf.data
		expect_complete summary
		(($(jq .bytes summary) > bytes)) || fail "the snapshot brought nothing new"
		bytes=$(jq .bytes summary)
	done
}

scenario trbes_need_no_pinning topology=server
trbes_need_no_pinning() {
	local i
	as alice sinkctl record --summary summary -- in-threads --rounds 20 --pause 300 1000 1000 1000 1000 >tids
	expect_complete summary
	for i in 0 1 2 3; do
		expect_calls --tid "$(tid_of in_thread_$i tids)" perf.data in_thread_$i 20000
	done

	# A drain sets the filters again, which must leave them as they were.
	as alice sinkctl record --filter "filter alpha @ $(command -v alpha)" -m,16M --summary summary -- alpha 200000
	expect_complete summary
	expect_branches perf.data alpha 200000..201000
	expect_branches perf.data call_alpha 0

	# Nothing preempts this target, and it needs no preempting.
	spawn alice taskset -c 3 dd if=/dev/urandom of=/dev/null bs=256K
	local target=$!
	wait_for has_read_since $target 0
	chrt -f -p 60 $target
	expect_growing_snapshots "$(as alice sinkctl acquire --drain off -p $target)" $target
}

scenario auto_brakes_threads_that_outrun_it topology=server kernel=6.12
auto_brakes_threads_that_outrun_it() {
	spawn alice sinkctl record --summary summary -- in-threads --steady --wait go 500000 500000 500000 500000
	local recorder=$!
	await_gate go
	expect_equal "$(ps -L -o cls=,rtprio= -C sinkd-capture | awk '$1 == "FF" && $2 == 1' | wc -l)" "$(nproc)" brakes
	open_gate go
	expect_exit 0 $recorder
	expect_calls_as_reported 'in_thread_[0-3]' 2000000 1300000
}

scenario identical_runs_are_all_kept kernel=7.3
identical_runs_are_all_kept() {
	as alice sinkctl record -e cs_etm/timestamp=0/u --summary summary -- alpha --rounds 100 --pause 1000 10
	expect_complete summary
	expect_calls perf.data alpha 1000
}

log_is_trimmed() { # WORKER
	(($(stat -L -c '%s - %b * %B' "$(find "/proc/$1/fd" -lname '*sinkd?log*')") > 2 << 20))
}

# Returns once the log is about half full, and the worker then gets only the trickle of tasks that escape its hold.
# It starts no process, since that takes the board as long as a whole hold. The count leaves out what the copier
# threads store through a mapping, so it may be a few MiB behind the log.
await_hold() { # WORKER
	local before=0 silent
	exec {silent}<>"$WORK/.silent"
	while [[ ! -e end && $(<"/proc/$1/io") =~ wchar:\ ([0-9]+) ]]; do
		((before < 10 << 20 || BASH_REMATCH[1] > before + (1 << 20))) || return 0
		before=${BASH_REMATCH[1]}
		read -r -t 0.1 -u $silent || true
	done
	fail "the target ran to its end without its reader"
}

# record_with_a_late_reader WORKLOAD...: which stands at the gates go and end, and makes 29 MB of trace or more.
# Holds only slow the target, so the reader goes on in the first one, while half of the log is still free.
# The script and sinkctl keep to CPU 3, since holds give way to other work.
record_with_a_late_reader() {
	spawn alice taskset -c 0-2 sinkctl record --drain gapless --log-size 24M --summary summary -- "$@"
	local recorder=$! worker
	taskset -p -c 3 $BASHPID
	await_gate go
	worker=$(pgrep -x sinkd-capture)
	taskset -a -p -c 3 $recorder
	kill -STOP $recorder
	open_gate go
	await_hold "$worker"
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
	record_with_a_late_reader taskset -c 1 alpha --wait go --linger end 2400000
	expect_nothing_lost alpha 2400000
}

scenario gapless_with_two_threads topology=shared,server kernel=6.12
gapless_with_two_threads() {
	record_with_a_late_reader in-threads --steady --wait go --linger end 1200000 1200000
	if has_per_cpu_sinks; then
		expect_nothing_lost 'in_thread_[01]' 2400000
		return
	fi
	jq -e 'all(.gaps[]; .cause != "slow-reader")' summary >/dev/null || fail "the threads outran the reader"
	expect_calls_as_reported 'in_thread_[01]' 2400000 1680000
}

# Two busy threads use both cores of a small host, which can then keep the worker's CPU waiting for 70 ms. They fill
# 1 MiB in less time than that, so this scenario and the next use 4 MiB. Their floor is more than the two rings hold.
scenario gapless_goes_on_without_a_taken_cpu kernel=7.3
gapless_goes_on_without_a_taken_cpu() {
	spawn alice sinkctl record --drain gapless -m,4M --summary summary \
		-- taskset -c 0,1 in-threads --steady --wait go 800000 800000
	local recorder=$!
	await_gate go
	spawn root chrt -f 60 taskset -c 3 sh -c 'echo >go; while :; do :; done'
	expect_exit 0 $recorder
	expect_calls_as_reported 'in_thread_[01]' 1600000 640000
}

scenario gapless_goes_on_without_the_workers_cpu kernel=6.12
gapless_goes_on_without_the_workers_cpu() {
	spawn alice sinkctl record --drain gapless -m,4M --summary summary \
		-- taskset -c 0,1 in-threads --steady --linger end 800000 800000
	local recorder=$! cpu
	await_gate end
	read -r cpu < <(ps -o psr= -C sinkd-capture)
	spawn root taskset -c "$cpu" chrt -f 60 sh -c 'echo >end; while :; do :; done'
	expect_exit 0 $recorder
	expect_calls_as_reported 'in_thread_[01]' 1600000 640000
}

scenario a_stuck_reader_freezes_nothing topology=shared,server kernel=7.3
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
	expect_summary summary 'gaps | map(select(.cause == "ring-full" or .cause == "sink-wrap"))' '[]'
}

# dd never sleeps, and spends so long in the kernel that its trace fits the buffer.
scenario a_snapshot_drains_a_running_target topology=shared kernel=6.12
a_snapshot_drains_a_running_target() {
	local lease bytes
	spawn alice taskset -c 3 dd if=/dev/urandom of=/dev/null bs=256K
	local target=$!
	wait_for has_read_since $target 0
	lease=$(as alice sinkctl acquire --drain off -p $target)
	expect_growing_snapshots "$lease" $target
	bytes=$(jq .bytes summary)

	# Where sinkd may not run, it can drain only by turning the trace off, and says so.
	confine_sinkd 0-2
	as alice sinkctl snapshot "$lease" --summary summary -o perf.data
	expect_gap summary drain-window
	(($(jq .bytes summary) > bytes)) || fail "the snapshot left trace in the sink"
}

scenario many_idle_threads_change_nothing topology=split kernel=6.12
many_idle_threads_change_nothing() {
	local lease
	spawn alice taskset -c 1 beside-idle 20 10 go
	local target=$!
	await_gate go
	lease=$(as alice sinkctl acquire --sink tmc_etr0 -p $target)
	as alice sinkctl stop "$lease"
	taskset -a -p -c 3 $target
	kill -STOP $target
	wait_for grep -q '(stopped)' /proc/$target/status
	taskset -a -p -c 1 $target
	kill -CONT $target

	# What it did on an untraced CPU while the lease was stopped is no gap.
	as alice sinkctl start "$lease"
	open_gate go
	wait $target
	as alice sinkctl attach "$lease" --summary summary -o perf.data
	expect_complete summary
	expect_calls perf.data job 1000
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

# The kernel can preempt an anchor, and the verdict then allows for a race. The calls are the measure.
expect_no_certain_gap() {
	expect_summary summary 'gaps | map(select(.cause != "sink-race" or (.possible | not)))' '[]'
}

# On `split` there are two sinks, each with only two CPUs.
scenario exact_keeps_every_call topology=shared,split also=clusters,server kernel=6.12
exact_keeps_every_call() {
	local i lease
	as alice sinkctl record --drain exact --summary summary \
		-- in-threads --rounds 30 --pause 300 500 500 500 500 >tids
	expect_no_certain_gap
	for i in 0 1 2 3; do
		expect_calls --perf all --tid "$(tid_of in_thread_$i tids)" perf.data in_thread_$i 15000
	done

	# An anchor makes way for a task that is bound to its CPU, and adds nothing to a filtered trace.
	as alice sinkctl record --drain exact --filter "filter alpha @ $(command -v alpha)" --summary summary \
		-- taskset -c 0 alpha 100000
	expect_no_certain_gap
	expect_branches perf.data alpha 100000..101000
	on_host perf.data expect_only_alpha

	spawn alice in-threads --wait go --linger end --rounds 10 --pause 300 500 500
	await_gate go
	lease=$(as alice sinkctl acquire --drain exact -p $!)
	open_gate go
	await_gate end
	as alice sinkctl snapshot "$lease" --summary summary -o perf.data
	expect_no_certain_gap
	expect_calls perf.data 'in_thread_[01]' 10000

	as alice sinkctl stop "$lease"
	wait_for worker_sleeps_for_a_second
	expect_equal "$(awk '$3 == "R"' /proc/"$(pgrep -x sinkd-capture)"/task/*/stat)" '' "the worker's running threads"
}

expect_only_alpha() {
	perf script -i perf.data --itrace=b -F comm | awk '$1 != "alpha" { print "a branch of " $1; exit 1 }'
}
