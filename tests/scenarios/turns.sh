# shellcheck shell=bash
# Background leases that take turns, and the accounts of who had a sink for how long.

has_trace_beyond() { # ID BYTES
	(($(lease_detail "$1" bytes) > $2))
}

# Waits for a new grant of the lease, and then for trace that came after it.
await_traced_turn() { # ID
	local grants
	grants=$(count_grants "$1")
	wait_for has_grants_beyond "$1" "$grants"
	wait_for has_trace_beyond "$1" "$(lease_detail "$1" bytes)"
}

count_grants() { # ID
	journalctl -q -o cat SINKD_EVENT=grant SINKD_LEASE="$1" | wc -l
}

has_grants_beyond() { # ID COUNT
	(($(count_grants "$1") > $2))
}

scenario endless_recorders_share_a_sink topology=shared kernel=6.12
endless_recorders_share_a_sink() {
	local first second
	put_file /etc/sinkd/sinkd.json <<<'{"limits": {"slice-time": "1s"}}'
	systemctl restart sinkd

	spawn alice taskset -c 1 alpha --wait go-alpha --rounds 1000000 --pause 100000 500
	await_gate go-alpha
	first=$(as alice sinkctl acquire -p $! --priority background --wait)
	spawn bob taskset -c 2 beta --wait go-beta --rounds 1000000 --pause 100000 500
	await_gate go-beta
	second=$(as bob sinkctl acquire -p $! --priority background --wait)
	open_gate go-alpha
	open_gate go-beta

	await_traced_turn "$first"
	await_traced_turn "$second"
	as alice sinkctl release "$first"
	as bob sinkctl release "$second"
	as alice sinkctl attach "$first" -o alice.data --summary alice.json
	as bob sinkctl attach "$second" -o bob.data --summary bob.json
	expect_gap alice.json yielded
	expect_gap bob.json yielded
	expect_calls alice.data alpha 1..
	expect_calls bob.data beta 1..
	expect_branches alice.data '(call_)?beta' 0
	expect_branches bob.data '(call_)?alpha' 0
}

scenario usage_sums_the_journal topology=shared kernel=7.3
usage_sums_the_journal() {
	local since=$EPOCHREALTIME
	as alice sinkctl record -o alice.data -- alpha 100
	spawn alice alpha --wait go 100
	await_gate go
	as alice sinkctl acquire --name holder -p $!
	expect_status 75 as bob sinkctl record --wait=1s -o bob.data -- true
	as alice sinkctl release holder
	# An entry with sinkd's fields from an ordinary user is not an account.
	as carol log-entry <<-END
		MESSAGE=not from sinkd
		SINKD_EVENT=end
		SINKD_UID=1002
		SINKD_SINKS=tmc_etr0
		SINKD_HELD_USEC=1
		SINKD_WAITED_USEC=1
	END
	journalctl --sync

	journalctl -q -o json SINKD_EVENT=end --since "@$since" >ends
	expect_equal "$(jq -r '.SINKD_UID + ":" + .SINKD_TARGET_NAME' ends | xargs)" \
		"1000:alpha 1001:sinkctl 1000:alpha 1002:" "the targets"
	sinkctl usage --since "@$since" --json >usage.json
	jq -e --slurpfile ends ends '
		map([.user, .sink, .leases]) == [["alice", "tmc_etr0", 2], ["bob", "tmc_etr0", 1]] and
		.[0].held_usec == ([$ends[0, 2].SINKD_HELD_USEC | tonumber] | add) and .[0].held_usec >= 1e6 and
		.[1].held_usec == 0 and .[1].waited_usec >= 1e6' usage.json || fail "wrong sums: $(<usage.json)"

	# The board skips this step of a boot, which gives the group its access.
	systemd-tmpfiles --create --prefix=/run/log/journal
	expect_status 0 setpriv --reuid carol --regid carol --groups systemd-journal sinkctl usage --since "@$since"
	expect_stdout '^USER +SINK +LEASES +HELD +WAITED$' '^bob +tmc_etr0 +1 +0 s +[0-9.]+ s$'
	expect_status 77 as alice sinkctl usage
	expect_stderr 'systemd-journal'
	expect_equal "$(sinkctl usage --since "@$EPOCHREALTIME" --json)" '[]'
}
