# shellcheck shell=bash
# Each kind of target decodes exactly, with each thread's calls under its own tid.

# pass_gates FIRST LAST: a command that lasts from before a workload's calls until after them
pass_gates() {
	echo ": >$1; until [ -p $2 ]; do sleep 0.1; done"
}

# perf 6.1 credits the last branch before a switch to the next thread, so these must not preempt each other.
in_turn() { # USER COMMAND...
	chrt --fifo --pid 1 $BASHPID
	become "$1" taskset -c 1 "${@:2}"
}

scenario a_command_with_threads
a_command_with_threads() {
	(in_turn alice sinkctl record --summary summary -- in-threads 3000 4000 5000) >tids
	expect_complete summary
	for i in 0 1 2; do
		expect_calls --perf all --tid "$(tid_of in_thread_$i tids)" perf.data in_thread_$i $((3000 + 1000 * i))
	done
}

scenario per_thread_leaves_children_out
per_thread_leaves_children_out() {
	as alice sinkctl record --per-thread --summary summary -- sh -c 'beta 100; exec alpha 10000'
	expect_complete summary
	expect_calls --perf all perf.data alpha 10000
	expect_calls perf.data beta 0

	as alice sinkctl record --per-thread -- in-child 100
	expect_calls perf.data in_child 0
}

scenario a_running_process topology=shared,server
a_running_process() {
	local late
	for late in '' --late; do
		in_turn alice in-threads $late --wait go --linger end 3000 4000 >tids &
		await_gate go
		as alice sinkctl record --summary summary -p $! -- sh -c "$(pass_gates go end)"
		open_gate end
		expect_complete summary
		expect_calls --perf all --tid "$(tid_of in_thread_0 tids)" perf.data in_thread_0 3000
		expect_calls --perf all --tid "$(tid_of in_thread_1 tids)" perf.data in_thread_1 4000
		wait
	done
}

scenario threads_made_while_attaching kernel=7.3
threads_made_while_attaching() {
	local round
	for round in 1 3; do
		spawn alice taskset -c 1 in-relay --wait go --pause $((round * 20000)) 1000
		await_gate go
		as alice sinkctl record -p $! -- sh -c ": >go; tail --pid $! -s 0.1 -f /dev/null"
		expect_calls perf.data in_relay 1000
	done
}

scenario one_thread_of_a_process
one_thread_of_a_process() {
	spawn alice in-threads --wait go --linger end 3000 4000 >tids
	await_gate go
	local tid
	tid=$(tid_of in_thread_1 tids)
	as alice sinkctl record --summary summary -t "$tid" -- sh -c "$(pass_gates go end)"
	expect_complete summary
	expect_calls --perf all --tid "$tid" perf.data in_thread_1 4000
	expect_calls perf.data in_thread_0 0
}

# A drain is a switch too, and so costs perf 6.1 a branch. These runs fit the buffer without one.
scenario every_cpu
every_cpu() {
	in_turn alice flock --no-fork running alpha --wait go 10000 &
	local earlier=$!
	await_gate go
	sinkctl record -e cs_etm//u --drain off -m,16M --summary summary -a \
		-- sh -c ': >go; flock running chrt --fifo 1 taskset -c 3 beta 5000'
	expect_complete summary
	expect_calls --perf all --tid $earlier perf.data alpha 10000
	expect_calls --perf all perf.data beta 5000
}

scenario some_cpus topology=shared,server
some_cpus() {
	sinkctl record -e cs_etm//u --drain off -C 1,3 \
		-- chrt --fifo 1 sh -c 'taskset -c 3 alpha 10000; taskset -c 2 beta 100'
	expect_calls --perf all perf.data alpha 10000
	expect_calls perf.data beta 0
}

# perf 6.1 may lose one branch each time that the thread leaves its CPU, and nothing else.
loses_at_most_a_call_a_switch() { # TID FUNCTION COUNT
	local switches
	switches=$(perf script -f --no-itrace --show-switch-events -F tid | grep -cE "^ *$1 .* OUT ")
	check_count calls "$1" "$2" $(($3 - switches)).."$3"
}

# Unlike the two above, this has the default buffer and drain, and programs that anything may preempt.
scenario every_cpu_with_the_defaults
every_cpu_with_the_defaults() {
	spawn alice taskset -c 0 alpha --wait go --linger end 10000
	local earlier=$!
	await_gate go
	sinkctl record -e cs_etm//u --summary summary -a -- sh -c "$(pass_gates go end); taskset -c 3 beta 5000"
	expect_complete_but_for_pauses summary
	expect_calls --tid $earlier perf.data alpha "$(but_for_pauses summary 10000)"
	expect_calls perf.data beta "$(but_for_pauses summary 5000)"
	has_per_cpu_sinks || on_host --perf 6.1 perf.data loses_at_most_a_call_a_switch $earlier alpha 10000

	sinkctl record -e cs_etm//u -C 1,3 -- sh -c 'taskset -c 3 alpha 10000; taskset -c 2 beta 100'
	expect_calls perf.data alpha 10000
	expect_calls perf.data beta 0
}

# Linux 7.3 makes a task non-dumpable for a moment in every exec, and each exec makes sinkd look at the task.
scenario a_chain_of_execs_keeps_its_lease kernel=7.3
a_chain_of_execs_keeps_its_lease() {
	as alice sinkctl record --summary summary -- execs 120
	expect_summary summary reason target-exited completeness complete
	expect_calls perf.data at_the_end 1
}

scenario a_target_that_exits_at_once kernel=6.12
a_target_that_exits_at_once() {
	local round
	for round in 1 2 3; do
		as alice sinkctl record --summary summary -- alpha $round
		expect_complete summary
		expect_calls perf.data alpha $round
	done
}

scenario mappings_made_while_stopped kernel=6.12
mappings_made_while_stopped() {
	mkfifo -m 666 first
	spawn alice sh -c 'read -r _ <first; exec in-library --wait go 10000'
	local target=$! lease
	lease=$(as alice sinkctl acquire --no-start -p $target)
	open_gate first
	await_gate go

	as alice sinkctl start "$lease"
	open_gate go
	wait $target
	as alice sinkctl attach "$lease" --summary summary -o perf.data
	expect_complete summary
	expect_calls --perf all perf.data in_library 10000
}

# With busctl, since sinkctl always starts before it lets a command exec.
scenario an_exec_while_stopped_delivers_nothing kernel=7.3
an_exec_while_stopped_delivers_nothing() {
	mkfifo -m 666 first
	spawn alice taskset -c 1 sh -c 'read -r _ <first; exec sh -c "beta 500; exec alpha --wait go 10000"'
	local target=$!
	wait_for grep -qx sh /proc/$target/comm
	as alice busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 4 \
		pid u $target on-exec b true detach b true name s held
	as alice sinkctl start held
	as alice sinkctl stop held
	open_gate first
	await_gate go

	as alice sinkctl start held
	open_gate go
	wait $target
	as alice sinkctl attach held --summary summary -o perf.data
	expect_complete summary
	expect_calls perf.data alpha 10000
	expect_calls perf.data beta 0
}

worker_capabilities() { # SET: of each thread
	awk -v set="Cap$1:" '$1 == set { print $2 }' /proc/"$(pgrep -x sinkd-capture)"/task/*/status | sort -u | xargs
}

scenario a_worker_drops_its_capabilities kernel=6.12
a_worker_drops_its_capabilities() {
	local none=0000000000000000 sys_admin_and_ptrace=0000000000280000 lease
	spawn alice sleep infinity
	lease=$(as alice sinkctl acquire -p $!)
	expect_equal "$(worker_capabilities Prm)" $none
	as alice sinkctl discard "$lease"

	# A gapless drain makes further threads on either kind of sink.
	lease=$(sinkctl acquire -e cs_etm//u -a --drain gapless)
	sinkctl snapshot "$lease" -o perf.data
	expect_equal "$(worker_capabilities Eff)" $none
	expect_equal "$(worker_capabilities Prm)" "$none $sys_admin_and_ptrace"
}
