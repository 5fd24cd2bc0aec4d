# shellcheck shell=bash
# Checks of what `sinkctl record --summary FILE` wrote.

# expect_summary SUMMARY KEY VALUE...: KEY is a jq filter without its first dot
expect_summary() {
	local file=$1 filters=() values=()
	shift
	while (($#)); do
		filters+=("(.$1)") values+=("$2")
		shift 2
	done
	expect_equal "$(IFS=, && jq -r "[${filters[*]}] | map(tostring) | join(\" \")" "$file")" "${values[*]}" \
		"${filters[*]} in $(<"$file")"$'\n'
}

expect_complete() { # SUMMARY
	expect_summary "$1" completeness complete
}

# expect_gap SUMMARY CAUSE [REGEX]: a known loss with this cause, a time, and a message that matches
expect_gap() {
	jq -e --arg cause "$2" --arg text "${3:-}" '.completeness == "gaps" and any(.gaps[];
		.cause == $cause and (.possible | not) and .monotonic_nsec > 0 and (.message // "" | test($text)))' \
		"$1" >/dev/null || fail "no $2 gap that matches '${3:-}': $(jq -c .gaps "$1")"
}

# A TRBE pauses whenever it reaches the end of its part of the ring. On other sinks this is expect_complete.
expect_complete_but_for_pauses() { # SUMMARY
	if has_per_cpu_sinks; then
		expect_summary "$1" 'gap_counts | keys - ["sink-pause"]' '[]'
	else
		expect_complete "$1"
	fi
}

# count_pauses SUMMARY: one gap stands for all pauses up to a Stop, and its message says how many they were
count_pauses() {
	jq '[.gaps[] | select(.cause == "sink-pause") | .message | (capture("(?<n>[0-9]+) times").n | tonumber) // 1] | add // 0' "$1"
}

# but_for_pauses SUMMARY COUNT: prints a range for expect_calls. A pause cuts into two calls at most.
but_for_pauses() {
	echo "$(($2 - 2 * $(count_pauses "$1")))..$2"
}
