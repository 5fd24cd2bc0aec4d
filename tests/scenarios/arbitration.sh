# shellcheck shell=bash
# Who runs together, who waits, and in what order.

# two_at_once ALICE_SINK BOB_SINK: both stand at their gates, and so hold their sinks, before either goes.
two_at_once() {
	spawn alice taskset -c 0,1 sinkctl record --sink "$1" -o alice.data -- alpha --wait alice.go 10000
	local alice=$!
	spawn bob taskset -c 2,3 sinkctl record --sink "$2" -o bob.data -- beta --wait bob.go 7000
	local bob=$!
	await_gate alice.go
	await_gate bob.go
	: >alice.go
	: >bob.go
	expect_exit 0 $alice
	expect_exit 0 $bob

	expect_calls alice.data alpha 10000
	expect_calls bob.data beta 7000
	# The programs have one layout, so the other's branches would decode as more of one's own.
	expect_branches alice.data alpha 10000..10100
	expect_branches bob.data beta 7000..7100
}

scenario two_users_on_two_etrs topology=split kernel=6.12
two_users_on_two_etrs() {
	two_at_once tmc_etr0 tmc_etr1
}

scenario two_users_on_two_etfs topology=clusters kernel=7.3
two_users_on_two_etfs() {
	two_at_once tmc_etf0 tmc_etf1
}

scenario five_waiters_in_order topology=shared kernel=6.12
five_waiters_in_order() {
	local users=(alice bob) waiters=() i
	spawn alice sinkctl record -q -o first.data -- alpha --wait go 1000
	await_gate go
	install -m 666 /dev/null order
	for i in 1 2 3 4 5; do
		# shellcheck disable=SC2016 # the inner shell expands it
		spawn "${users[i % 2]}" sinkctl record --wait --name "w$i" -o "$i.data" -- \
			sh -c 'echo "$0" >>order; exec beta "$0"000' $i 2>"$i.log"
		waiters+=($!)
		wait_for grep -q "position $i" "$i.log"
	done
	expect_equal "$(sinkctl sinks --json | jq '.[0].waiters | length')" 5 "the number of waiters"

	open_gate go
	for i in 1 2 3 4 5; do
		expect_exit 0 "${waiters[i - 1]}"
		expect_calls "$i.data" beta "${i}000"
	done
	expect_equal "$(xargs <order)" "1 2 3 4 5" "the order"
}

# refused_then_served USER GATE MESSAGE RECORD_ARG...: while a holder stands at GATE.
refused_then_served() {
	local user=$1 gate=$2 message=$3
	shift 3
	expect_status 75 as "$user" sinkctl record -o second.data "$@"
	expect_stderr "$message"

	spawn "$user" sinkctl record --wait -o second.data "$@" 2>waiter.log
	local waiter=$!
	wait_for grep -q 'position 1' waiter.log
	open_gate "$gate"
	expect_exit 0 $waiter
}

scenario per_task_against_cpu_wide topology=split also=server kernel=7.3
per_task_against_cpu_wide() {
	spawn alice taskset -c 0 sinkctl record -o alice.data -- alpha --wait go 10000
	local alice=$!
	await_gate go
	refused_then_served root go 'alice.*CPU-wide' -e cs_etm//u -C 3 -- taskset -c 3 beta 5000
	expect_exit 0 $alice
	expect_calls alice.data alpha 10000
	expect_calls second.data beta 5000

	as root sinkctl acquire -e cs_etm//u -C 3 --name wide
	expect_status 75 as alice taskset -c 0 sinkctl record -- alpha 1
	expect_stderr 'root.*CPU-wide'
}

scenario etf_as_link_against_etf_as_sink topology=clusters kernel=6.12
etf_as_link_against_etf_as_sink() {
	spawn alice taskset -c 0 sinkctl record --sink tmc_etr0 -o alice.data -- alpha --wait go 10000
	local alice=$!
	await_gate go
	taskset -pc 1 $BASHPID
	refused_then_served bob go 'tmc_etf0 is held by alice' --sink tmc_etf0 -- beta 5000
	expect_exit 0 $alice
	expect_calls alice.data alpha 10000
	expect_calls second.data beta 5000

	spawn bob sinkctl record --sink tmc_etf0 -o bob.data -- beta --wait go 1
	await_gate go
	expect_status 75 as alice sinkctl record --sink tmc_etr0 -- alpha 1
	expect_stderr 'tmc_etf0 is held by bob'
}

# The two leases share no device, so only the ancestry tells that the kernel would refuse the second.
scenario a_traced_processs_child topology=split also=server kernel=6.12
a_traced_processs_child() {
	spawn alice taskset -c 0 sinkctl record --name parent -o parent.data -- \
		sh -c 'taskset -c 2 beta --wait child.go 5000 & echo $! >child; exec alpha --wait go 1000'
	await_gate go
	await_gate child.go
	refused_then_served alice go 'same tasks' -p "$(<child)" -- \
		sh -c "echo >child.go; tail --pid $(<child) -s 0.1 -f /dev/null"
	expect_calls second.data beta 5000
}

scenario deadlines_and_revocation topology=shared kernel=6.12
deadlines_and_revocation() {
	put_file /etc/sinkd/sinkd.json <<<'{ "limits": { "contested-time": "1s" } }'
	systemctl reload-or-restart sinkd
	spawn alice sinkctl record --summary alice.json -o alice.data -- alpha --linger go 10000
	local alice=$!
	await_gate go

	# Once bob waits, alice's time runs out. Her program carries on, and she keeps what it did so far.
	spawn bob sinkctl record --wait --name bobs --summary bob.json -o bob.data -- beta --linger bob.go 3000
	local bob=$!
	await_gate bob.go
	open_gate go
	expect_exit 76 $alice
	expect_summary alice.json reason expired
	expect_calls alice.data alpha 10000

	expect_status 77 as alice sinkctl revoke "$(lease_field bobs id)"
	sinkctl revoke "$(lease_field bobs id)"
	open_gate bob.go
	expect_exit 76 $bob
	expect_summary bob.json reason revoked
	expect_calls bob.data beta 3000
}

scenario reload_keeps_leases kernel=6.12
reload_keeps_leases() {
	spawn alice sinkctl record -o alice.data -- alpha --wait go 10000
	local alice=$!
	await_gate go
	local daemon
	daemon=$(sinkd_pid)

	put_file /etc/sinkd/sinkd.json < <(printf '\xef\xbb\xbf{\r\n "users": { "bob": { "memory": "16M" } }\r\n}\r\n')
	systemctl reload sinkd
	expect_status 75 as bob sinkctl record -- true
	expect_stderr '16 MiB'

	printf '{\n "limits": {\n  "memory": "lots"\n }\n}\n' >/etc/sinkd/sinkd.json
	not systemctl reload sinkd
	kill -HUP "$daemon"
	wait_for journalctl -q _PID="$daemon" --grep 'old settings.*limits.memory'
	expect_status 75 as bob sinkctl record -- true
	expect_stderr '16 MiB'

	open_gate go
	expect_exit 0 $alice
	expect_calls alice.data alpha 10000
}
