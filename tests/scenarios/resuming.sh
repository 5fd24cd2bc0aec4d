# shellcheck shell=bash
# What a lease finds when it is granted again, after a yield or a restart.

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

scenario orphans_stay_traced_across_restarts kernel=7.3 timeout=180
orphans_stay_traced_across_restarts() {
	local name target
	for name in alone with-children; do
		mkfifo -m 666 $name.fork
		spawn alice taskset -c 1 sh -c "cat $name.fork; (alpha --wait $name.go --linger $name.end 1000 &); cat $name.fork"
		target=(-p $!)
		[[ $name == alone ]] || target+=(--children)
		as alice sinkctl acquire --name $name "${target[@]}"
		open_gate $name.fork
		await_gate $name.go

		# The second restart shows that the knowledge is passed on.
		for _ in 1 2; do
			systemctl restart sinkd
			wait_for lease_is $name running
		done
		open_gate $name.go
		await_gate $name.end
		as alice sinkctl release $name
		as alice sinkctl attach $name -o $name.data
		expect_calls $name.data alpha 1000
	done
}

scenario leases_outlast_restarts_in_quick_succession topology=shared kernel=7.3 timeout=180
leases_outlast_restarts_in_quick_succession() {
	local waiter
	defer systemctl reset-failed sinkd
	spawn alice taskset -c 1 alpha --wait go --linger end 1000
	await_gate go
	as alice sinkctl acquire --name holder -p $!
	spawn bob beta --wait never 1
	await_gate never
	# A client that waits asks the bus for sinkd while it is still stopping, and systemd counts that as a start.
	spawn bob sinkctl acquire --name waiter --priority background --wait=1h -p $!
	waiter=$!
	wait_for lease_is waiter queued

	for _ in {1..6}; do
		systemctl restart sinkd
	done
	wait_for lease_is holder running
	open_gate go
	await_gate end
	as alice sinkctl release holder
	expect_exit 0 $waiter
	as alice sinkctl attach holder -o holder.data
	expect_calls holder.data alpha 1000
}
