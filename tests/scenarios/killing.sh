# shellcheck shell=bash
# Whatever dies, in whichever state, nothing is left behind and every reader learns why.

declare -A client

# One attached lease in each live state, and an ended, detached one. Their targets stay at gates.
set_up_every_state() {
	spawn alice taskset -c 0 alpha --linger ended.go 2000
	await_gate ended.go
	as alice sinkctl acquire --name ended -p $!
	as alice sinkctl release ended

	spawn alice taskset -c 0 alpha --wait running.go --linger running.done 10000
	await_gate running.go
	spawn alice sinkctl record --name running -o running.data --summary running.json -p $!
	client[running]=$!
	wait_for lease_is running running
	open_gate running.go
	await_gate running.done

	spawn bob taskset -c 2 sleep infinity
	local idle=$!
	mkfifo -m 666 control
	spawn bob sinkctl record --name ready -o ready.data --summary ready.json -D -1 --control fifo:control -p $idle
	client[ready]=$!
	wait_for lease_is ready ready

	# Where no sink is shared, only a CPU-wide lease has to wait for those of tasks.
	local queued=(sinkctl record --name queued -o queued.data --summary queued.json --wait)
	if has_per_cpu_sinks; then
		spawn root "${queued[@]}" -e cs_etm//u -C 1 -- taskset -c 1 beta 3000
	else
		spawn bob taskset -c 1 "${queued[@]}" -- beta 3000
	fi
	client[queued]=$!
	wait_for lease_is queued queued
	wait_for has_readers "$(lease_field ready id)" 1
}

# Leaves out the perf that the board itself keeps running.
has_events() {
	[[ $(find /proc/[0-9]*/fd -lname '*perf_event*' -not -path "/proc/$(pgrep -ox perf)/*" 2>/dev/null) ]]
}

expect_nothing_left() {
	wait_for not pgrep -x sinkd-capture
	not has_events
	test -p running.done # the traced program is still there
	# The kernel would refuse this while any task had an event.
	sinkctl record -q -e cs_etm//u -C 0,2 -o after.data -- taskset -c 2 beta 1000
	expect_calls after.data beta 1000
}

scenario killing_the_clients topology=split also=server kernel=6.12
killing_the_clients() {
	set_up_every_state
	kill -KILL "${client[queued]}"
	wait_for not lease_field queued id
	kill -KILL "${client[ready]}" "${client[running]}"
	wait_for not lease_field ready id
	wait_for not lease_field running id
	not pgrep -x 'beta|sinkctl' # the held command never ran, and is gone
	lease_is ended ended
	expect_nothing_left
}

scenario killing_the_workers topology=split,server kernel=7.3
killing_the_workers() {
	set_up_every_state
	local daemon
	daemon=$(sinkd_pid)
	pkill -KILL --parent "$daemon"

	expect_exit 76 "${client[running]}"
	expect_summary running.json reason failed 'gap_counts["capture-failed"]' 1
	expect_exit 76 "${client[ready]}"
	expect_summary ready.json reason failed
	expect_exit 0 "${client[queued]}"
	expect_calls queued.data beta 3000
	expect_equal "$(sinkd_pid)" "$daemon" "the daemon's PID"
	lease_is ended ended
	expect_nothing_left
}

scenario killing_the_daemon topology=split also=server kernel=6.12
killing_the_daemon() {
	set_up_every_state
	local last_id
	last_id=$(lease_field queued id)
	kill -KILL "$(sinkd_pid)"

	expect_exit 76 "${client[running]}"
	expect_summary running.json reason cut-short
	expect_exit 76 "${client[ready]}"
	expect_summary ready.json reason cut-short
	expect_exit 69 "${client[queued]}"
	expect_summary queued.json reason no-daemon command_ran false
	expect_nothing_left
	lease_is ended ended
	(($(sinkctl acquire -C 0) > last_id)) || fail "an id was used again"
}

expect_orderly_shutdown() {
	expect_exit 76 "${client[running]}"
	expect_summary running.json reason shutdown gap_counts '{"cut-short":1}'
	expect_calls running.data alpha 10000
	expect_exit 76 "${client[ready]}"
	expect_summary ready.json reason shutdown
	not wait "${client[queued]}"
	expect_summary queued.json command_ran false exit_status 69
}

scenario killing_the_bus topology=split also=server kernel=7.3
killing_the_bus() {
	need_board
	set_up_every_state
	kill -KILL "$(systemctl show --value -p MainPID dbus)"
	expect_orderly_shutdown
	wait_for sinkctl sinks
	lease_is ended ended
	expect_nothing_left
}

scenario stopping_drains_first topology=split also=server kernel=6.12
stopping_drains_first() {
	set_up_every_state
	systemctl stop sinkd
	expect_equal "$(systemctl show --value -p Result sinkd)" success "the unit's result"
	expect_orderly_shutdown
	expect_nothing_left
}

scenario the_unit_is_sandboxed kernel=6.12
the_unit_is_sandboxed() {
	systemd-analyze security --threshold=20 sinkd | tail -n 1

	spawn alice sinkctl record -- alpha --wait go 1
	await_gate go
	expect_match "/proc/$(pgrep -x sinkd-capture)/status" '^CapPrm:\s+0+$' '^NoNewPrivs:\s+1' '^Seccomp:\s+2'
}
