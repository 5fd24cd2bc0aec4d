# shellcheck shell=bash
# Turns the lines of $results into the table. A row whose measurements are missing is left out.

# shellcheck disable=SC2154 # run sets it
has() { # NAME
	grep -q "^$1 " "$results"
}

values() { # NAME [AWK-EXPRESSION]: sorted
	awk -v name="$1" "\$1 == name { printf \"%.6f\\n\", ${2:-\$2} }" "$results" | sort -g
}

median() { # NAME [AWK-EXPRESSION]
	values "$@" | awk '{ value[NR] = $1 } END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

show() { # FORMAT AWK-EXPRESSION
	awk "BEGIN { printf \"$1\", $2 }"
}

how_many() { # NAME AWK-CONDITION
	awk -v name="$1" "\$1 == name && ($2) { n++ } END { print n + 0 }" "$results"
}

row() { # MEASURE TARGET SINKD PERF
	printf '| %s | %s | %s | %s |\n' "$@"
}

# Rounded down, so that only all of the calls show as 100%.
# shellcheck disable=SC2016 # awk's fields
kept() { # [TOPOLOGY-]RECORDER THREADS
	local name=$1-$2 plain=${1%"${1##*-}"}plain-$2 percent='int($2 * 10000 / $3) / 100' range
	mapfile -t range < <(values "$name-calls" "$percent")
	show '%g%% (%g to %g), %.1f × slower' \
		"$(median "$name-calls" "$percent"), ${range[0]}, ${range[-1]}, $(median "$name-time") / $(median "$plain-time")"
}

auto_row() {
	row 'Calls kept of 3,000,000, one thread, auto' '90% or more' "$(kept auto 1)" "$(kept perf 1)"
}

gapless_rows() {
	row 'The same, gapless' 'exactly 100%' "$(kept gapless 1)" ''
	row 'Two busy threads on one ETR, gapless' '99% or more, none twice' "$(kept gapless 2)" "$(kept perf 2)"
}

times_as_long() { # NAME
	show '%.2f × perf, %.2f × a perf that keeps it all' \
		"$(median "$1-time") / $(median perf-1-time), $(median "$1-time") / $(median whole-1-time)"
}

slowdown_rows() {
	row 'Run time of one busy thread, auto' '1.2 × perf at most' "$(times_as_long auto-1)" \
		"with a buffer of 64 MiB, $(kept whole 1)"
	! has gapless-1-time || row 'The same, gapless' '1.6 × perf at most' "$(times_as_long gapless-1)" ''
}

exact_rows() {
	row 'Two busy threads on one ETR, exact' 'exactly 100%' "$(kept exact 2)" ''
	row 'Three threads that sleep between 300 bursts, exact' 'exactly 100%' "$(kept exact bursts)" \
		"$(kept perf bursts)"
}

total() { # NAME [AWK-EXPRESSION]
	values "$@" | awk '{ sum += $1 } END { print sum + 0 }'
}

# shellcheck disable=SC2016 # awk's fields
kept_on_server() { # RECORDER THREADS
	local name=server-$1-$2
	echo "$(kept "server-$1" "$2"); in all runs, $(total "$name-calls" '$3 - $2') calls missing," \
		"$(total "$name-pauses") pauses, $(total "$name-losses") other gaps"
}

server_rows() {
	local threads who=([1]='one thread' [4]='four unpinned threads')
	for threads in 1 4; do
		row "TRBE: calls kept of 3,000,000, ${who[threads]}, auto" '99.9% or more' \
			"$(kept_on_server auto $threads)" "$(kept server-perf $threads)"
		row 'The same, gapless' 'all but what the pauses take' "$(kept_on_server gapless $threads)" ''
	done
}

# shellcheck disable=SC2016 # awk's fields
honesty_rows() {
	local s=race-sinkd-calls p=race-perf-calls e=race-exact-calls
	row "Multi-task runs called \`complete\` that decode short" 0 \
		"$(how_many $s '$2 < $3 && $4 == "complete"') of $(how_many $s 1); $(how_many $s '$4 == "complete"') complete, $(how_many $s '$2 < $3') short, $(how_many $s '$2 > $3') long" \
		"exit 0 in all $(how_many $p 1); $(how_many $p '$2 < $3') short, $(how_many $p '$2 > $3') long"
	row 'False alarms in those runs, auto' '21 of 100 at most' \
		"$(how_many $s '$2 == $3 && $4 != "complete"') of $(how_many $s 1)" ''
	row 'The same runs, exact' "all decode exactly; 95 of 100 \`complete\`" \
		"$(how_many $e '$2 == $3') of $(how_many $e 1) decode exactly; $(how_many $e '$4 == "complete"') complete, $(how_many $e '$2 != $3 && $4 == "complete"') wrongly" ''
}

beside_perf() { # NAME
	show '%.0f ms, %.2f of perf' "$(median "$1") / 1000, $(median "$1") / $(median perf-true)"
}

latency_rows() {
	row "Wall time of \`record -- true\`" '0.2 of perf at most' "$(beside_perf sinkd-true)" \
		"$(show '%.0f ms' "$(median perf-true) / 1000")"
	row "From a release to the next lease's \`ready\`" '0.25 of that perf time at most' "$(beside_perf handover)" ''
}

# shellcheck disable=SC2016 # awk's fields
whole_runs() { # NAME
	echo "every call in $(how_many "$1-calls" '$2 == $3') of $(how_many "$1-calls" 1) runs"
}

idle_rows() {
	local what threads
	for what in jobs forks; do
		for threads in 0 400 2000; do
			row "100 $what beside ${threads/%000/,000} idle threads" '2 × perf at most' \
				"$(show '%.0f ms, %.2f × perf' "$(median "sinkd-$what-$threads") / 1000, $(median "sinkd-$what-$threads") / $(median "perf-$what-$threads")")" \
				"$(show '%.0f ms' "$(median "perf-$what-$threads") / 1000")"
		done
	done
	row "File size of \`-a\` with kernel trace, round 1,000 calls" '3 × perf at most' \
		"$(mebibytes sinkd-machine), $(show '%.1f × perf' "$(median sinkd-machine) / $(median perf-machine)"); $(whole_runs sinkd-machine)" \
		"$(mebibytes perf-machine); $(whole_runs perf-machine)"
}

beside_no_trigger() { # NAME
	show '%.2f × the time without it' "$(median "$1") / $(median trigger-none)"
}

# In microseconds.
cost_of_a_call() { # NAME BASELINE
	show %f "($(median "$1") - $(median "$2")) / $(median trigger-hits)"
}

trigger_rows() {
	local kind ours perfs
	perfs=$(cost_of_a_call hits-perf hits-perf-none)
	row "A target under the trigger \`crash\`" '' "$(beside_no_trigger trigger-crash)" ''
	row "Under \`call\` and \`slow\`, on a function that is not called" '' "$(beside_no_trigger trigger-unhit)" ''
	for kind in call slow; do
		ours=$(cost_of_a_call hits-$kind hits-none)
		row "Each call of the function of a \`$kind\` trigger" '' \
			"$(show '%.0f µs more, %.1f × perf' "$ours, $ours / $perfs")" "$(show '%.0f µs for one breakpoint' "$perfs")"
	done
}

mebibytes() { # NAME
	show '%.1f MiB' "$(median "$1") / 1024"
}

memory_rows() {
	row 'Peak memory for 300,000 calls, then ten times as many' flat \
		"$(mebibytes sinkd-short), $(mebibytes sinkd-long)" "$(mebibytes perf-short), $(mebibytes perf-long)"
	row 'Idle broker, after those runs' 'under 4 MiB; wakes only for its watchdog' \
		"$(mebibytes idle-rss) resident, $(mebibytes idle-pss) proportional; wakeups in 30 s: $(median idle-wakeups)" ''
}

beside_direct_write() { # NAME
	local ours direct
	ours=$(median "$1") direct=$(median direct-write)
	show '%.2f × (%.0f of %.0f MiB/s), at %.1f × the CPU time' \
		"$direct / $ours, 512e6 / $ours, 512e6 / $direct, $(median "$1-cpu") / $(median direct-write-cpu)"
}

throughput_rows() {
	row 'Throughput from worker to file, on the host' '0.8 × a direct write, at 1.5 × its CPU time' \
		"$(beside_direct_write through-sinkd)" ''
	row 'The same, without huge pages' '' "$(beside_direct_write ordinary-pages)" ''
}

print_table() {
	row Measure Target sinkd "\`perf record\`"
	echo '|---|---|---|---|'
	! has auto-1-calls || auto_row
	! has gapless-1-calls || gapless_rows
	! has auto-1-time || slowdown_rows
	! has exact-2-calls || exact_rows
	! has server-auto-1-calls || server_rows
	! has race-sinkd-calls || honesty_rows
	! has sinkd-true || latency_rows
	! has sinkd-jobs-0 || idle_rows
	! has trigger-none || trigger_rows
	! has through-sinkd || throughput_rows
	! has idle-rss || memory_rows
}
