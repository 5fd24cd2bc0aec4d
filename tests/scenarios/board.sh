# shellcheck shell=bash
# The board's own hardware, checked with stock perf. If these fail, suspect the board before sinkd.

stock_record() { # PERF-RECORD-ARG...
	perf record -q --no-bpf-event "$@"
}

scenario stock_perf_gets_every_call topology=shared also=server,trbe kernel=6.12
stock_perf_gets_every_call() {
	stock_record -e cs_etm//u -- taskset -c 1 bash -c 'alpha 10000; in-library 3000; in-child 2000; in-threads 500 700' >tids
	expect_calls perf.data alpha 10000
	expect_calls perf.data in_library 3000
	expect_calls --tid "$(tid_of in_child tids)" perf.data in_child 2000
	expect_calls --tid "$(tid_of in_thread_0 tids)" perf.data in_thread_0 500
	expect_calls --tid "$(tid_of in_thread_1 tids)" perf.data in_thread_1 700
	expect_branches perf.data beta 0
}

scenario each_etr_serves_its_cpus topology=split kernel=7.3
each_etr_serves_its_cpus() {
	need_board
	stock_record -e cs_etm/@tmc_etr1/u --per-thread -- \
		taskset -c 0 bash -c 'exec taskset -c 3 alpha 10000'
	expect_calls perf.data alpha 10000
	stock_record -e cs_etm/@tmc_etr1/u --per-thread -- taskset -c 3 taskset -c 0 beta 10000
	expect_branches perf.data beta 0
}

scenario etf_as_sink_and_as_link topology=clusters kernel=6.12
etf_as_sink_and_as_link() {
	need_board
	taskset -c 2 perf record -q --no-bpf-event -e cs_etm/@tmc_etf1/u --per-thread -- alpha 10000
	expect_calls perf.data alpha 10000
	stock_record -e cs_etm/@tmc_etr0/u -- beta 10000
	expect_calls perf.data beta 10000
}

scenario full_etf_keeps_the_newest topology=clusters kernel=6.12
full_etf_keeps_the_newest() {
	need_board
	taskset -c 0 chrt -f 1 perf record -q --no-bpf-event -e cs_etm/@tmc_etf0/u --per-thread -- alpha 100000
	expect_calls perf.data alpha 30000..99999
}

scenario a_steady_workload_keeps_its_pace_untraced topology=shared kernel=6.12
a_steady_workload_keeps_its_pace_untraced() {
	local start=${EPOCHREALTIME/[.,]/}
	alpha --steady 8000000
	((${EPOCHREALTIME/[.,]/} - start >= 1000000)) || fail "it made more than eight calls in a microsecond"
	stock_record -e cs_etm//u -- alpha --steady 25000
	expect_calls perf.data alpha 25000
}

scenario range_filter kernel=6.12
range_filter() {
	stock_record -e cs_etm//u --filter "filter call_alpha @ $(command -v alpha)" -- alpha 1000
	expect_branches perf.data call_alpha 1999..2100 # a call and a loop branch each time, and interrupts
	on_host perf.data only_branches_in call_alpha
}

only_branches_in() { # FUNCTION
	expect_equal "$(tally perf.data | awk '$1 == "branches" { print $3 }' | sort -u)" "$1" "the traced function"
}

scenario start_stop_filter kernel=6.12
start_stop_filter() {
	local program
	program=$(command -v alpha)
	stock_record -e cs_etm//u --filter "start workload_run_rounds @ $program, stop workload_pass_gate @ $program" \
		-- taskset -c 1 alpha --rounds 4 --pause 1000 250
	expect_calls perf.data alpha 1000
	expect_branches perf.data 'workload_parse|main|exit' 0
}

# check_duration FUNCTION LEAST-NSEC MOST-NSEC [ITRACE-FLAGS]: from the entry to the return, within 10%
# The entry need not come from main: after an interrupt at the call, it is where the trace resumes.
check_duration() {
	local nsec
	nsec=$(perf script -f --itrace="b${4:-}" --ns -F time,ip,sym,addr | awk -v name="$1" '
		$6 == name && !start { start = $1 }
		$3 == name { end = $1 }
		END { printf "%d\n", (end - start) * 1e9 }')
	((nsec >= $2 * 9 / 10 && nsec <= $3 * 11 / 10)) || fail "$1 decodes as '$nsec' ns, and took $2 to $3 ns"
}

# The workload's own clock is the reference, so a busy host moves both sides alike.
scenario trace_tells_the_time topology=shared,server
trace_tells_the_time() {
	local name least most
	as alice taskset -c 1 sinkctl record -- sleeps 50000 >measured
	expect_match measured '^nap [0-9]{8}' '^busy [0-9]{6}'
	while read -r name least most; do
		on_host perf.data check_duration "$name" "$least" "$most"
		on_host --perf 7.3 perf.data check_duration "$name" "$least" "$most"
	done <measured
}

scenario the_switches_work topology=shared kernel=6.12
the_switches_work() {
	local size
	forbid_tracer 2
	expect_equal "$(</sys/bus/event_source/devices/cs_etm/cpu2/mgmt/trcauthstatus)" 0x88 TRCAUTHSTATUS
	shrink_etr_buffers
	stock_record -N -e cs_etm//u -m,8M --per-thread -o /dev/null -- true
	size=$(($(</sys/bus/coresight/devices/tmc_etr0/mgmt/rsz) * 4))
	if [[ $(uname -r) == 6.12* ]]; then
		expect_equal $size $((1 << 20)) "the size of the ETR's buffer"
	else
		((size >= 1 << 20 && size <= 4 << 20)) || fail "the ETR's buffer has $size bytes"
	fi

	# Each sleep of the workload stops the ETR.
	slow_etr_stop 200000
	stock_record -e cs_etm//u -- sh -c 'taskset -c 2 beta 100; exec taskset -c 1 sleeps 1000' >measured
	(($(awk '$1 == "nap" { print $2 }' measured) >= 200000000)) || fail "the ETR stopped at once: $(<measured)"
	expect_calls perf.data nap 1
	expect_branches perf.data beta 0
}
