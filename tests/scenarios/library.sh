# shellcheck shell=bash
# libsinkd's examples, and what its perf.data writer promises.

# Window N of the example holds N calls. Each is counted by its return, the one branch in inside().
check_windows() {
	perf script -f -i perf.data --itrace=b -F ip,sym,symoff,addr 2>/dev/null | awk '
		$2 ~ /^inside\+/ && $5 ~ /^main\+/ { calls++ }
		$2 ~ /^inside\+/ && $4 == "0" { interrupted++ }
		$2 ~ /^sinkd_lease_stop\+/ && calls { print ++window, calls, interrupted + 0; calls = interrupted = 0 }' >windows
	awk '$2 > $1 || $2 + $3 < $1 { print "window " $1 " has " $2 " calls"; bad = 1 } END { exit bad || NR != 100 }' windows ||
		fail "the $(wc -l <windows) windows are not 1, 2, ... 100 calls long"
}

scenario region_example kernel=7.3
region_example() {
	as alice sinkd-region
	expect_calls --perf all perf.data inside 5050
	expect_branches perf.data outside 0
	on_host perf.data check_windows
}

# date reads the clock in the vdso, which on another machine only the stream can supply.
scenario vdso_travels_in_a_stream kernel=7.3
vdso_travels_in_a_stream() {
	as alice sinkctl record -o - -- date >stream
	as bob sinkctl convert - -o perf.data <stream
	expect_branches --perf all perf.data __kernel_clock_gettime 1..
}

# The path now holds another program, so the one that runs is taken from the process.
scenario replaced_before_attaching kernel=6.12
replaced_before_attaching() {
	as alice cp "$(command -v alpha)" program
	spawn alice ./program --wait go --linger stop 1000
	local target=$!
	await_gate go
	as alice install "$(command -v beta)" program
	as alice sinkctl record -p $target -- sh -c 'echo >go; until test -p stop; do sleep 0.1; done'
	expect_calls perf.data alpha 1000
}
