# shellcheck shell=bash
# Counts calls and branches in what perf decodes.

# tally FILE [PERF-SCRIPT-ARG...]: prints lines "calls|branches TID FUNCTION COUNT"
#
# A call is counted at its call site. Counting arrivals in the callee would be wrong both ways: trace can
# resume at its first instruction, and an interrupt right after the call hides the destination. So a
# site is any address that was seen to branch to a function's start, and all its branches count.
tally() {
	perf script -f -i "$1" --itrace=b -F tid,ip,sym,symoff,addr "${@:2}" | awk '
		function name(symbol) { sub(/\+0x[0-9a-f]+$/, "", symbol); return symbol }
		function in_kernel(address) { return length(address) == 16 }
		$4 == "=>" && $2 != "0" {
			taken[$1 " " $2 " " $3]++
			if ($6 ~ /\+0x0$/ && in_kernel($2) == in_kernel($5) && !(($2 " " $3) in callee) && name($3) != name($6))
				callee[$2 " " $3] = name($6)
		}
		END {
			for (key in taken) {
				split(key, field, " ")
				site = field[2] " " field[3]
				total["branches " field[1] " " name(field[3])] += taken[key]
				if (site in callee)
					total["calls " field[1] " " callee[site]] += taken[key]
			}
			for (key in total)
				print key, total[key]
		}'
}

sum_tally() { # KIND TID|any FUNCTION-REGEX
	awk -v kind="$1" -v tid="$2" -v name="^($3)\$" \
		'$1 == kind && (tid == "any" || $2 == tid) && $3 ~ name { sum += $4 } END { print sum + 0 }'
}

# check_count KIND TID|any FUNCTION N|MIN..MAX|MIN..: of ./perf.data
check_count() {
	local table=tally-$PERF_VERSION count min=${4%..*} max=${4#*..}
	[[ $4 =~ ^[0-9]+(\.\.[0-9]*)?$ ]] || fail "'$4' is not a count"
	if [[ ! -s $table ]]; then
		tally perf.data >"$table" 2>warnings || fail "perf script failed: $(<warnings)"
	fi
	[[ -s $table ]] || fail "perf decodes no branch at all: $(<warnings)"
	count=$(sum_tally "$1" "$2" "$3" <"$table")
	((count >= min && count <= ${max:-count})) || fail "$3 has $count $1 (tid: $2), not $4"
}
