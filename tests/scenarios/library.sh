# shellcheck shell=bash
# libsinkd's examples, and what its perf.data writer promises.

# Window N of the example holds N calls. Each is counted by its return, the one branch in inside().
check_windows() {
	perf script -f --itrace=b -F ip,sym,symoff,addr 2>/dev/null | awk '
		$2 ~ /^inside\+/ && $5 ~ /^main\+/ { calls++ }
		$2 ~ /^inside\+/ && $4 == "0" { interrupted++ }
		$2 ~ /^sinkd_lease_stop\+/ && calls { print ++window, calls, interrupted + 0; calls = interrupted = 0 }' >windows
	awk '$2 > $1 || $2 + $3 < $1 { print "window " $1 " has " $2 " calls"; bad = 1 } END { exit bad || NR != 100 }' windows ||
		fail "the $(wc -l <windows) windows are not 1, 2, ... 100 calls long"
}

scenario region_example
region_example() {
	as alice sinkd-region
	expect_calls --perf all perf.data inside 5050
	expect_branches perf.data outside 0
	on_host perf.data check_windows
}

scenario profile_example kernel=6.12
profile_example() {
	local calls=3001 instructions
	expect_status 0 as alice taskset -c 1 sinkd-profile in-child $calls
	# Each call runs the same instructions, and the number of calls is prime.
	instructions=$(tail -n 10 stdout | awk '$3 == "in_child" { print $1 }')
	((instructions > 0 && instructions % calls == 0)) || fail "in_child ran '$instructions' instructions"
}
