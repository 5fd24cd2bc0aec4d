# shellcheck shell=bash
# Triggers, and the snapshots that they keep. containers.sh has a crash in a container.

keeps() { # NAME COUNT
	sinkctl leases --json | jq -e --arg name "$1" "any(.name == \$name and (.details.snapshots | length) == $2)"
}

scenario one_slow_request_in_2000_yields_one_snapshot topology=shared,trbe kernel=6.12 timeout=60
one_slow_request_in_2000_yields_one_snapshot() {
	spawn alice stalls --wait go --pause 2000000 2000
	local target=$!
	await_gate go
	expect_status 0 as alice sinkctl record --trigger slow:serve_request:1.5s --summary summary -p $target -- \
		sh -c ": >go; tail --pid $target -s 0.1 -f /dev/null"
	expect_stderr "snapshot 1: .*slow:serve_request:1.5s.*$target"
	expect_summary summary 'snapshots | length' 1 missed 0 'snapshots[0].tid' $target \
		'snapshots[0].duration_usec >= 2000000' true 'snapshots[0].completeness' complete
	expect_equal "$(echo perf.data*)" perf.data.1
	expect_calls --perf all perf.data.1 before_stall 1000
	expect_calls perf.data.1 after_stall 1000
	expect_calls perf.data.1 quick 1333..1999
}

scenario a_call_trigger_follows_the_target_and_nobody_else kernel=7.3 timeout=60
a_call_trigger_follows_the_target_and_nobody_else() {
	local target bystander

	# Threads that exist already, and threads that are made later.
	for late in '' --late; do
		spawn alice in-threads --wait go $late 100 1 1 >tids
		target=$!
		await_gate go
		expect_status 0 as alice sinkctl record --trigger call:in_thread_0 --trigger call:in_thread_2 \
			--summary summary -p $target -- sh -c ": >go; tail --pid $target -s 0.1 -f /dev/null"
		expect_summary summary 'snapshots | map(.tid) | unique | join(" ")' \
			"$(tid_of in_thread_0 tids) $(tid_of in_thread_2 tids)" 'missed + (.snapshots | length)' 101
	done

	# A program that a script starts has the function at an address that nobody knows beforehand.
	spawn alice in-library --wait aside --linger aside-done 1000
	bystander=$!
	# shellcheck disable=SC2016 # the inner shell expands it
	spawn alice sinkctl record -o library --summary summary \
		--trigger "call:in_library@$(dirname "$(type -P in-library)")/../lib/libcalls.so" -- \
		taskset 1 sh -c 'in-library --wait go --rounds 1000 --pause 50000 1 & echo $! >pid; wait'
	target=$!
	await_gate go
	open_gate aside
	await_gate aside-done
	not test -e library.1
	open_gate go
	wait_for test -e library.2
	kill "$(<pid)"
	expect_exit 0 $target
	expect_summary summary 'snapshots | map(.tid) | unique | join(" ")' "$(<pid)"
	expect_branches library.2 in_library 1..
	open_gate aside-done
	expect_exit 0 $bystander
}

scenario kept_snapshots_wait_for_their_owner kernel=6.12 timeout=60
kept_snapshots_wait_for_their_owner() {
	spawn alice taskset 1 pool --wait go --linger stop --pause 100000 10 >pids
	local target=$! follower
	await_gate go
	expect_status 77 as bob sinkctl acquire --trigger crash -p $target
	expect_status 64 as alice sinkctl acquire -p $target --trigger=slow:{serve,last_call,main}:1s
	expect_stderr '9 hardware breakpoints'
	expect_status 0 as alice sinkctl acquire --name pool -p $target --trigger crash --trigger call:last_call
	open_gate go
	wait_for tid_of worker_0 pids
	wait_for tid_of worker_1 pids
	wait_for tid_of worker_2 pids

	# A signal that dumps no core is no crash.
	kill -TERM "$(tid_of worker_0 pids)"
	kill -USR1 "$(tid_of worker_1 pids)"
	wait_for keeps pool 2
	expect_status 77 as bob sinkctl snapshot pool --kept
	expect_status 0 as alice sinkctl snapshot pool --kept=2 -o copy
	expect_status 0 as alice sinkctl snapshot pool --kept --summary summary
	expect_summary summary 'snapshots | sort_by(.name) | map(.name, .tid) | join(" ")' \
		"call:last_call $(tid_of worker_1 pids) crash $(tid_of worker_1 pids)"
	expect_branches --tid "$(tid_of worker_1 pids)" copy last_call 1..
	keeps pool 0
	expect_status 65 as alice sinkctl snapshot pool --kept

	spawn alice sinkctl snapshot pool --kept --follow --summary summary
	follower=$!
	sleep 1 # a trigger keeps one snapshot a second
	kill -ABRT "$(tid_of worker_2 pids)"
	wait_for test -e perf.data.3
	open_gate stop
	expect_exit 0 $follower
	expect_summary summary 'snapshots[0].tid' "$(tid_of worker_2 pids)" 'snapshots[0].signal' 6 reason target-exited
}

# The kernel records that a task has left its CPU before it stops the sink, and nap() sleeps at once.
scenario a_snapshot_waits_for_a_stop_under_way topology=shared kernel=6.12 timeout=60
a_snapshot_waits_for_a_stop_under_way() {
	local round target
	slow_etr_stop 300000
	for round in 1 2 3; do
		spawn alice taskset -c 1 sleeps --wait go$round 700000
		target=$!
		await_gate go$round
		as alice taskset -c 0 sinkctl record -o round$round --trigger call:nap -p $target -- \
			sh -c ": >go$round; tail --pid $target -s 0.1 -f /dev/null"
		expect_branches round$round.1 main 1..
	done
}

scenario a_command_is_watched_from_its_start_to_its_crash topology=trbe kernel=7.3 timeout=60
a_command_is_watched_from_its_start_to_its_crash() {
	expect_status 133 as alice sinkctl record --trigger crash -- falls-over 1000
	expect_stderr SIGTRAP
	expect_calls perf.data.1 routine 1000
	expect_calls perf.data.1 fall_over 1

	expect_status 133 sinkctl record -a -B -o wide --flight 256K --trigger crash --summary wide.json -- falls-over 1
	expect_summary wide.json 'snapshots | length' 1 'snapshots[0].signal' 5

	# A static program is in main() a moment after its exec.
	expect_status 0 as alice sinkctl record -o early --trigger call:main -- execs 0
	expect_branches early.1 '__libc_start.*' 1..
	expect_status 127 as alice sinkctl record --trigger "call:main@$(type -P execs)" -- ./missing
	expect_status 64 as alice sinkctl record --trigger call:no_such_function -- execs 0
	expect_stderr "has no function 'no_such_function'"

	# shellcheck disable=SC2016 # the inner shell expands it
	expect_status 0 as alice sinkctl record -o handled --trigger crash -- sh -c 'trap : SEGV; kill -SEGV $$'
	expect_stderr 'no snapshot was kept'
	not test -e handled.1
}
