# shellcheck shell=bash
# Checks of what `sinkctl record --summary FILE` wrote.

expect_complete() { # SUMMARY
	jq -e '.completeness == "complete"' "$1" >/dev/null || fail "not complete: $(jq -c .gaps "$1")"
}

# expect_gap SUMMARY CAUSE [REGEX]: a known loss with this cause, a time, and a message that matches
expect_gap() {
	jq -e --arg cause "$2" --arg text "${3:-}" '.completeness == "gaps" and any(.gaps[];
		.cause == $cause and (.possible | not) and .monotonic_nsec > 0 and (.message | test($text)))' \
		"$1" >/dev/null || fail "no $2 gap that matches '${3:-}': $(jq -c .gaps "$1")"
}
