# shellcheck shell=bash
# Sessions that outlive their starter: many readers, sharing, the flight recorder, and stepping aside.

has_captured() { # LEASE BYTES
	(($(lease_detail "$1" bytes) >= $2))
}

# The log, the relay's socket and the pipe hold 5 MiB together. The calls make 7 MiB or more, so the stopped reader loses some.
scenario eight_readers_one_stopped kernel=6.12 timeout=240
eight_readers_one_stopped() {
	spawn alice taskset -c 3 alpha --wait go --rounds 40 --pause 150000 15000
	local target=$! lease readers=() i offset size
	await_gate go
	lease=$(as alice sinkctl acquire --name many -m,1M --log-size 2M -p $target)
	for i in {0..7}; do
		spawn alice sinkctl attach many -q -o "$i.data" --summary "$i.json"
		readers+=($!)
	done
	wait_for has_readers "$lease" 8
	expect_status 75 as alice sinkctl attach many -o ninth.data
	expect_stderr 'limit'
	expect_status 77 as bob sinkctl attach "$lease" -o bob.data

	kill -STOP "${readers[0]}"
	open_gate go
	for i in {1..7}; do
		expect_exit 0 "${readers[i]}"
		# The headers differ, since each holds its reader's command line. These bytes say where the records are.
		read -r offset size < <(od -An -tu8 -j 40 -N 16 1.data)
		cmp --ignore-initial "$offset" --bytes "$size" 1.data "$i.data"
	done
	expect_complete_but_for_pauses 1.json
	expect_summary 1.json bytes "$(lease_detail "$lease" bytes)"
	expect_calls 1.data alpha "$(but_for_pauses 1.json 600000)"

	kill -CONT "${readers[0]}"
	expect_exit 0 "${readers[0]}"
	expect_summary 0.json completeness gaps 'gap_counts | keys - ["sink-pause"]' '["slow-reader"]'
	expect_equal "$(jq '.bytes + (.gaps | map(.bytes) | add)' 0.json)" "$(lease_detail "$lease" bytes)" \
		"what it got plus what it was told that it missed"
	expect_calls 0.data alpha 100000..599999

	# By now the log has long lost the frames that named the program.
	as alice sinkctl attach many -o late.data --summary late.json
	expect_summary late.json 'gap_counts["late-reader"]' 1
	expect_calls --perf all late.data alpha 50000..599999
}

scenario sharing_by_equality kernel=6.12 timeout=180
sharing_by_equality() {
	spawn alice taskset -c 1 alpha --wait go 10000
	local target=$! lease different
	spawn alice taskset -c 1 sleep infinity
	local other=$!
	await_gate go
	lease=$(sinkctl acquire -e cs_etm//u -p $target)

	has_per_cpu_sinks || expect_status 75 as alice sinkctl record --share -o other.data -p $other
	for different in "-t $target" "--per-thread -p $target" "-m,1M -p $target" "--drain off -p $target" \
		"-e cs_etm/retstack/u -p $target" "-e cs_etm//u -e page-faults -p $target"; do
		# shellcheck disable=SC2086 # each is a list of words
		expect_status 75 as alice sinkctl record --share -o other.data $different
	done
	expect_status 75 as alice sinkctl record -e cs_etm//u -o other.data -p $target
	expect_status 77 as bob sinkctl record --share -e cs_etm//u -o bob.data -p $target

	# The session is root's, and alice may join since the target is her own.
	spawn alice sinkctl record --share -e cs_etm//u -o alice.data -p $target
	local sharer=$!
	spawn alice sinkctl record --share -e cs_etm//u -o early.data -p $target
	local leaver=$!
	wait_for has_readers "$lease" 2
	expect_status 77 as alice sinkctl stop "$lease"
	kill -INT $leaver
	wait_for has_readers "$lease" 1
	lease_is "$lease" running

	open_gate go
	expect_exit 0 $sharer
	sinkctl attach "$lease" -o root.data
	expect_calls alice.data alpha 10000
	expect_calls root.data alpha 10000

	as alice sinkctl record --share -o alone.data -- beta 2000
	expect_calls alone.data beta 2000
}

ends_in() { # FUNCTION
	perf script --itrace=b -F ip,sym,addr >branches
	grep -v '^ *0 .*=> *0 ' branches | tail -n 1 | grep -w "$1"
}

scenario a_crash_under_the_flight_recorder topology=shared,server kernel=6.12 timeout=180
a_crash_under_the_flight_recorder() {
	defer systemctl reset-failed faller
	systemd-run --unit faller --uid alice --same-dir -p LimitCORE=0 \
		"$(command -v falls-over)" --wait go --linger fall --rounds 60 --pause 20000 5000
	await_gate go
	local lease
	lease=$(as alice sinkctl acquire --name recorder --flight 256K --unit faller)
	open_gate go
	await_gate fall

	as alice sinkctl snapshot recorder -o wrapped.data --summary wrapped.json
	has_captured "$lease" $((12 * 256 * 1024))
	(($(jq .bytes wrapped.json) <= 2 * 256 * 1024)) || fail "the snapshot is not just the newest trace"
	lease_is recorder running
	expect_calls --perf all wrapped.data routine 10000..40000

	has_readers "$lease" 0
	open_gate fall
	wait_for systemctl is-failed faller
	as alice sinkctl snapshot recorder -o crash.data
	on_host --perf all crash.data ends_in fall_over
}

scenario a_background_recorder_yields topology=shared kernel=6.12 timeout=180
a_background_recorder_yields() {
	mkfifo -m 666 start
	# Its second part runs in a child that is made while the recorder is away.
	spawn bob taskset -c 1 sh -c 'cat start; beta --linger first 3000; in-threads --wait second 4000 >tids'
	local target=$!
	as bob sinkctl acquire --name recorder --priority background -p $target
	open_gate start
	await_gate first

	spawn alice sinkctl record -o alice.data --summary alice.json -- alpha --wait go 10000
	local alice=$!
	await_gate go
	lease_is recorder queued
	open_gate first
	await_gate second
	open_gate go
	expect_exit 0 $alice
	expect_complete alice.json
	expect_calls alice.data alpha 10000

	wait_for lease_is recorder running
	open_gate second
	as bob sinkctl attach recorder -o bob.data --summary bob.json
	expect_summary bob.json completeness gaps gap_counts.yielded 1
	expect_calls --perf all bob.data beta 3000
	expect_calls --perf all --tid "$(tid_of in_thread_0 tids)" bob.data in_thread_0 4000
	expect_branches bob.data '(call_)?alpha' 0
}
