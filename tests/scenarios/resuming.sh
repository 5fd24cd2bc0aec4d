# shellcheck shell=bash
# A background lease whose target makes its exec while the lease has yielded.

scenario an_exec_passes_during_a_yield topology=shared
an_exec_passes_during_a_yield() {
	local held lease alice
	mkfifo -m 666 held
	spawn bob sh -c 'read -r _ <held; exec beta --wait go 10000'
	held=$!
	exec 3>held
	lease=$(as bob busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 5 pid u $held \
		on-exec b true priority s background detach b true name s recorder | cut -d '"' -f 2)

	spawn alice sinkctl record -o alice.data -- alpha --wait first 1000 3>&-
	alice=$!
	await_gate first
	as bob busctl call io.sinkd1 "$lease" io.sinkd1.Lease Start
	echo >&3
	await_gate go
	open_gate first
	expect_exit 0 $alice

	wait_for lease_is recorder running
	open_gate go
	as bob sinkctl attach recorder -o bob.data --summary bob.json
	expect_summary bob.json gap_counts.yielded 1
	expect_calls bob.data beta 10000
}
