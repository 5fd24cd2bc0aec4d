# shellcheck shell=bash
# The Debian packages, on a board that has never seen sinkd.

PACKAGE_NAMES=(sinkd sinkctl libsinkd-decode-dev libsinkd-decode1 libsinkd-dev libsinkd1)

play_act() {
	open_gate act.go
	open_gate act.done
	await_gate act.go
}

# expect_survival RESTARTS CALLS: the recorder carries on, and its trace has one gap for each restart so far
expect_survival() {
	wait_for lease_is flight running
	expect_equal "$(leases_in_short)" "$leases" "what the leases are"
	play_act
	as alice sinkctl snapshot flight -o flight.data --summary flight.json
	expect_match flight.json "\"restart\": *$1\b"
	expect_no_match flight.json 'yielded|cut-short|capture-failed|withheld'
	expect_calls flight.data act "$2"
}

leases_in_short() {
	sinkctl leases --json | grep -E '^    "(id|name|uid|state|position|deadline[a-z_]*)":'
}

crash_sinkd() {
	local pid
	pid=$(sinkd_pid)
	kill -KILL "$pid"
	wait_for test ! -e "/proc/$pid"
	wait_for systemctl is-active sinkd
}

scenario install_record_upgrade_purge topology=shared bare kernel=6.12 timeout=400
install_record_upgrade_purge() {
	need_board
	not command -v sinkctl
	not getent group sinkd

	dpkg --install /host/packages/*.deb
	expect_status 77 as alice sinkctl record -- alpha 10000
	systemd-sysusers --inline 'm alice sinkd' 'm bob sinkd'

	# An upgrade replaces the files long before it restarts the daemon, which must keep to its own worker.
	local worker=/usr/libexec/sinkd/sinkd-capture
	mv $worker $worker.old
	cp /bin/false $worker
	as alice sinkctl record -- alpha 10000
	mv $worker.old $worker
	expect_calls --perf all perf.data alpha 10000
	expect_status 0 as alice sinkctl report
	expect_stdout ' 10000  alpha '

	spawn alice taskset -c 0 in-acts --wait act.go --linger act.done 1000 2000 4000 8000 1
	await_gate act.go
	as alice sinkctl acquire --name flight --flight 4M --trigger call:call_act --duration 1h -p $!
	spawn bob taskset -c 1 turns-private --wait bob.go --linger bob.private 3000
	local private=$! leases before
	await_gate bob.go
	spawn bob sinkctl acquire --name queued --priority background --wait=1h -p $private
	local waiter=$!
	wait_for lease_is queued queued
	spawn bob sleep infinity
	local mortal=$!
	wait_for grep -qx sleep /proc/$mortal/comm
	spawn bob sinkctl acquire --name mortal --priority background --wait=1h -p $mortal 2>mortal.err
	local mourner=$!
	wait_for lease_is mortal queued
	leases=$(leases_in_short)
	play_act

	systemctl restart sinkd
	expect_survival 1 3000
	crash_sinkd
	expect_survival 2 7000
	before=$(systemctl show --value -p InvocationID sinkd)
	dpkg --install /host/packages/sinkd_*.deb
	[[ $(systemctl show --value -p InvocationID sinkd) != "$before" ]] || fail "the upgrade left the old daemon running"
	expect_survival 3 15000
	expect_summary flight.json 'gaps | map(select(.cause == "restart" and .duration_nsec > 1e6)) | length' 3

	# Each act began with a snapshot. The second has outlived two daemons, and the fourth shows the trigger at work.
	as alice sinkctl snapshot flight --kept=2 -o second.data
	expect_calls second.data act 1000..3000
	wait_for as alice sinkctl snapshot flight --kept=4 -o fourth.data
	expect_calls fourth.data act 7000..15000

	# The waiter gets its turn. Then, unseen by the broker, one target turns private and another dies.
	as alice sinkctl release flight
	expect_exit 0 $waiter
	open_gate bob.go
	await_gate bob.private
	as bob sinkctl snapshot queued -o queued.data
	kill -STOP "$(sinkd_pid)"
	open_gate bob.private
	wait_for test -O /proc/$private/status
	kill $mortal
	not wait $mortal
	crash_sinkd
	wait_for lease_is queued ended
	expect_equal "$(lease_field queued reason)" access-lost
	not wait $mourner
	expect_match mortal.err 'ended in the queue \(target-exited\)'
	expect_status 76 as bob sinkctl attach queued -o queued.data
	expect_calls queued.data in_the_open 3000
	expect_calls queued.data in_private 0

	systemctl stop sinkd
	expect_equal "$(systemctl show --value -p NFileDescriptorStore sinkd)" 0 "the number of stored fds"
	expect_equal "$(sinkctl leases --json)" '[]' "the leases after a stop"

	dpkg --purge "${PACKAGE_NAMES[@]}"
	not pgrep -x sinkd
	expect_equal "$(find /etc /var/lib /usr/{bin,sbin,lib,libexec,include} /usr/share/{dbus-1,polkit-1} -name '*sink*d*')" '' "what is left"
}
