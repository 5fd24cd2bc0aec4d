# shellcheck shell=bash
# Steering a running sinkctl record: --control, -D, -S and signals.

tell() { # COMMAND: through the fifos ctl and ack
	local reply
	echo "$1" >ctl
	read -r reply <ack
	expect_equal "$reply" ack "the reply to $1"
}

# Runs alpha, beta and alpha again in turn, each behind a gate of the same number.
STAGES='alpha --wait 1 1000; beta --wait 2 2000; alpha --wait 3 300; alpha --wait 4 0'

scenario sinkctl_control_through_fifos kernel=7.3
sinkctl_control_through_fifos() {
	mkfifo -m 666 ctl ack
	spawn alice taskset -c 1 sinkctl record -D -1 --control fifo:ctl,ack -- sh -c "$STAGES" 2>log
	local recorder=$!
	open_gate 1
	await_gate 2
	tell ping
	tell enable
	open_gate 2
	await_gate 3
	tell disable
	tell nonsense
	open_gate 3
	await_gate 4
	tell stop
	expect_exit 0 $recorder
	expect_match log "control command 'nonsense'"
	expect_calls perf.data beta 2000
	expect_calls perf.data alpha 0
}

scenario sinkctl_control_by_the_command_itself kernel=7.3
sinkctl_control_by_the_command_itself() {
	mkfifo -m 666 ctl ack
	as alice taskset -c 1 sinkctl record -D -1 --control fd:7,8 -- bash -c \
		'alpha 100; echo enable >&7; read -ru 8; beta 200; echo disable >&7; read -ru 8; alpha 400' 7<>ctl 8<>ack
	expect_calls perf.data beta 200
	expect_calls perf.data alpha 0
}

went_through() { # STATES: in the output of a monitor
	[[ $(grep -oE 'ready|running' changes | uniq | xargs) == *"$1" ]]
}

scenario sinkctl_delays_the_start kernel=7.3
sinkctl_delays_the_start() {
	spawn alice sinkctl record -D 300 --name late -- alpha --wait go 1000
	local recorder=$!
	wait_for lease_is late running
	open_gate go
	expect_exit 0 $recorder
	expect_calls perf.data alpha 1000

	as alice sinkctl record -D 0-600000 -o whole.data -- beta 100
	expect_calls whole.data beta 100

	spawn alice sinkctl monitor >changes
	wait_for grep -q sink-added changes
	spawn alice sinkctl record -D 100-200,300-600000 -o ranges.data -- beta --wait go 2000
	recorder=$!
	wait_for went_through 'running ready running'
	open_gate go
	expect_exit 0 $recorder
	expect_calls ranges.data beta 2000
}

scenario sinkctl_finishes_the_file_on_a_signal kernel=7.3
sinkctl_finishes_the_file_on_a_signal() {
	local signal target recorder
	for signal in INT TERM; do
		spawn alice alpha --wait go --linger end 1000
		target=$!
		await_gate go
		spawn alice sinkctl record --name $signal -o $signal.data -p $target
		recorder=$!
		wait_for lease_is $signal running
		open_gate go
		await_gate end
		kill -$signal $recorder
		expect_exit 0 $recorder
		open_gate end
		expect_exit 0 $target
		expect_calls $signal.data alpha 1000
	done

	spawn alice sinkctl record -- beta --linger end 1000
	recorder=$!
	await_gate end
	kill -TERM $recorder
	expect_exit 143 $recorder
	expect_calls perf.data beta 1000

	spawn alice sinkctl record --summary summary.json -- env --ignore-signal=TERM alpha --linger deaf 500 2>log
	recorder=$!
	await_gate deaf
	kill -TERM $recorder
	wait_for grep -q wrote log
	sleep 1 # a signal within a second of the first counts as the same one
	kill -INT $recorder
	expect_exit 130 $recorder
	expect_summary summary.json command_ran true command_status null completeness complete
}

scenario sinkctl_leaves_the_queue_when_told topology=shared kernel=7.3
sinkctl_leaves_the_queue_when_told() {
	sinkctl acquire -a --no-start
	local command waiter
	for command in 'record --wait --name waiter -- touch ran' "acquire --wait --name waiter -p $$"; do
		# shellcheck disable=SC2086 # several words
		spawn root sinkctl $command 2>log
		waiter=$!
		wait_for grep -q 'tmc_etr0: position 1' log
		kill -INT $waiter
		expect_exit 130 $waiter
		rm log

		# shellcheck disable=SC2086
		spawn root sinkctl $command 2>log
		waiter=$!
		wait_for grep -q 'tmc_etr0: position 1' log
		sinkctl revoke waiter
		expect_exit 75 $waiter
		expect_match log 'ended in the queue \(revoked\)'
		rm log
	done
	wait_for bash -c 'sinkctl sinks --json | jq -e ".[0].waiters == []"'
	expect_equal "$(echo ran* perf.data*)" "ran* perf.data*"
}

scenario sinkctl_snapshots_share_one_file kernel=7.3
sinkctl_snapshots_share_one_file() {
	spawn alice taskset -c 1 sinkctl record -S -m,16M -- sh -c "$STAGES" 2>log
	local recorder=$!
	open_gate 1
	await_gate 2
	kill -USR2 $recorder
	wait_for grep -q 'snapshot 1:' log
	open_gate 2
	await_gate 3
	kill -USR2 $recorder
	wait_for grep -q 'snapshot 2:' log
	open_gate 3
	open_gate 4
	expect_exit 0 $recorder
	expect_calls --perf all perf.data alpha 1000
	expect_calls --perf all perf.data beta 2000
}

scenario sinkctl_snapshot_at_the_end kernel=7.3
sinkctl_snapshot_at_the_end() {
	as alice taskset -c 1 sinkctl record -Se -m,256K -- sh -c 'alpha 100000; exec beta 500'
	expect_calls perf.data beta 500
	expect_calls perf.data alpha 0..50000

	as alice taskset -c 1 sinkctl record -Se64K -o small.data --summary small.json -- sh -c 'alpha 20000; exec beta 500'
	expect_summary small.json bytes 65536
	expect_calls --perf all small.data beta 500

	expect_status 65 as alice sinkctl record -S -o none.data -- alpha 10
	expect_stderr 'no snapshot was taken'

	# After an empty snapshot, the next is complete only if it reaches back to the start.
	mkfifo -m 666 ctl ack
	local late=(taskset -c 1 sinkctl record -Se '-m,256K' -D -1 --control 'fd:7,8' --fail-on-gap -o late.data)
	local begin='echo snapshot >&7; read -ru 8; echo enable >&7; read -ru 8'
	as alice "${late[@]}" -- bash -c "$begin" 7<>ctl 8<>ack
	expect_status 65 as alice "${late[@]}" -- bash -c "$begin; exec alpha 100000" 7<>ctl 8<>ack
	expect_stderr 'between two snapshots'
}
