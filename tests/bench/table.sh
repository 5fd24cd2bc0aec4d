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
	local s=race-sinkd-calls p=race-perf-calls
	row "Multi-task runs called \`complete\` that decode short" 0 \
		"$(how_many $s '$2 < $3 && $4 == "complete"') of $(how_many $s 1); $(how_many $s '$4 == "complete"') complete, $(how_many $s '$2 < $3') short, $(how_many $s '$2 > $3') long" \
		"exit 0 in all $(how_many $p 1); $(how_many $p '$2 < $3') short, $(how_many $p '$2 > $3') long"
}

beside_perf() { # NAME
	show '%.0f ms, %.2f of perf' "$(median "$1") / 1000, $(median "$1") / $(median perf-true)"
}

latency_rows() {
	row "Wall time of \`record -- true\`" '0.5 of perf at most' "$(beside_perf sinkd-true)" \
		"$(show '%.0f ms' "$(median perf-true) / 1000")"
	row "From a release to the next lease's \`ready\`" '0.25 of that perf time at most' "$(beside_perf handover)" ''
}

idle_rows() {
	local what threads
	for what in jobs forks; do
		for threads in 0 400 2000; do
			[[ $what-$threads != forks-2000 ]] || continue
			row "100 $what beside $threads idle threads" '2 × perf at most' \
				"$(show '%.0f ms, %.2f × perf' "$(median "sinkd-$what-$threads") / 1000, $(median "sinkd-$what-$threads") / $(median "perf-$what-$threads")")" \
				"$(show '%.0f ms' "$(median "perf-$what-$threads") / 1000")"
		done
	done
	row "File size of \`-a\` with kernel trace, round 1,000 calls" '3 × perf at most' \
		"$(mebibytes sinkd-machine), $(show '%.1f × perf' "$(median sinkd-machine) / $(median perf-machine)")" \
		"$(mebibytes perf-machine)"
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

throughput_row() {
	local ours direct
	ours=$(median through-sinkd) direct=$(median direct-write)
	row 'Throughput from worker to file, on the host' '0.8 × a direct write, or more' \
		"$(show '%.2f × (%.0f of %.0f MiB/s)' "$direct / $ours, 512e6 / $ours, 512e6 / $direct")" ''
}

print_table() {
	row Measure Target sinkd "\`perf record\`"
	echo '|---|---|---|---|'
	! has auto-1-calls || auto_row
	! has gapless-1-calls || gapless_rows
	! has server-auto-1-calls || server_rows
	! has race-sinkd-calls || honesty_rows
	! has sinkd-true || latency_rows
	! has sinkd-jobs-0 || idle_rows
	! has through-sinkd || throughput_row
	! has idle-rss || memory_rows
}
