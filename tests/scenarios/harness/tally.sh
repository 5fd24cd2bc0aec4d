# shellcheck shell=bash
# Counts calls and branches in what perf decodes.

# tally FILE [PERF-SCRIPT-ARG...]: prints lines "calls|branches TID FUNCTION COUNT"
#
# A call is counted at its call site, since trace can also resume at a function's first instruction. An
# exception right after a call hides the destination, which is then taken from the site's other calls. The site
# may have none, so a function at whose start a thread resumes counts as called at least once. The two lines cannot
# be paired by their order: when a thread changes CPUs, perf prints its last branch on the old one late.
#
# perf 6.1 credits the last branch before a context switch to the next thread. Such a branch leads nowhere,
# and is given back to the thread that last branched into its function.
tally() {
	perf script -f -i "$1" --itrace=b -F tid,ip,sym,symoff,addr "${@:2}" | awk -v version="${PERF_VERSION:-}" '
		function name(symbol) { sub(/\+0x[0-9a-f]+$/, "", symbol); return symbol }
		function in_kernel(address) { return length(address) == 16 }
		version == "6.1" && $5 == "0" && name($3) in entered { $1 = entered[name($3)] }
		version == "6.1" && $5 != "0" { entered[name($6)] = $1 }
		$4 == "=>" && $2 != "0" { seen[$1 " " $2 " " $3 " " $5 " " $6]++ }
		$4 == "=>" && ($2 == "0" || in_kernel($2)) && !in_kernel($5) && $6 ~ /\+0x0$/ { resumed["calls " $1 " " name($6)] }
		END {
			for (branch in seen) {
				split(branch, field, " ")
				tid = field[1]; from = field[2]; source = name(field[3]); to = field[4]; target = name(field[5])
				site = from " " field[3]
				total["branches " tid " " source] += seen[branch]
				if (to == "0" || in_kernel(from) != in_kernel(to)) {
					if (!in_kernel(from))
						hidden[tid SUBSEP site] += seen[branch]
				} else if (field[5] ~ /\+0x0$/ && source != target) {
					total["calls " tid " " target] += seen[branch]
					callee[site] = target
				}
			}
			for (key in hidden) {
				split(key, field, SUBSEP)
				if (field[2] in callee)
					total["calls " field[1] " " callee[field[2]]] += hidden[key]
			}
			for (key in resumed)
				if (!(key in total))
					total[key] = 1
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
