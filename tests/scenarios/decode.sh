# shellcheck shell=bash
# libsinkd-decode, `sinkctl report` and `sinkctl export`, on real programs' trace.

# perf hides a branch if an exception comes at its target, and shows an exception as branches to and from 0.
check_branches() { # LIST
	awk '$3 ~ /^[0-9a-f]+$/ { if ($1 in held) print held[$1]; held[$1] = $0; target[$1] = $3; next }
		{ if ($1 in held && target[$1] != $2) print held[$1]; delete held[$1] }
		END { for (tid in held) print held[tid] }' "$RESULT/$1" | sort -s -k 1,1 >ours
	perf script -f -i perf.data --itrace=b -F tid,ip,addr 2>/dev/null |
		awk '$2 != "0" && $4 != "0" { print $1, $2, $4 }' | sort -s -k 1,1 >theirs
	(($(wc -l <ours) > 10000)) || fail "there are only $(wc -l <ours) branches"
	cmp ours theirs || fail "the branches differ from perf's: $(diff ours theirs | head)"
	rm ours theirs "$RESULT/$1"
}

expect_perfs_branches() {
	local list=branches-$SRANDOM
	as alice sinkd-branches <perf.data >"$RESULT/$list"
	on_host perf.data check_branches "$list"
}

# Leaves the report in the file "stdout", and a line "CALLS<tab>;ROOT;...;FUNCTION;" for each node in "paths".
report_tree() { # [REPORT-ARG...]
	as "$(stat -c %U perf.data)" sinkctl report --tree "$@" >stdout 2>stderr
	awk '!start { start = index($0, "FUNCTION"); next }
		{ name = substr($0, start); depth = (match(name, /[^ ]/) - 1) / 2; gsub(/^ +|  \(.*\)$/, "", name)
		  path[depth] = path[depth - 1] name ";"; print $5 "\t;" path[depth] }' stdout >paths
}

calls_along() { # CALLER... FUNCTION
	local IFS=';'
	awk -F '\t' -v end=";$*;" 'substr($2, length($2) - length(end) + 1) == end { sum += $1 } END { print sum + 0 }' paths
}

expect_calls_along() { # CALLS CALLER... FUNCTION
	expect_equal "$(calls_along "${@:2}")" "$1" "the number of calls along ${*:2}"
}

scenario branches_agree_with_perf topology=shared,server kernel=6.12 timeout=240
branches_agree_with_perf() {
	seq 2000 >numbers
	as alice sinkctl record -- gzip --keep numbers
	expect_perfs_branches
	as alice sinkctl record -m,16M -- jq -n '[range(100) | tostring] | length'
	expect_perfs_branches
	as alice sinkctl record -- throws 3
	expect_perfs_branches
	report_tree
	expect_no_match stderr .
	expect_calls_along 3 main 'twist::catcher()' 'twist::landed()'
	expect_calls_along 3 main 'twist::catcher()' 'twist::passer()' 'twist::guard::~guard()'
}

check_twists() { # COUNT
	local twist
	report_tree
	expect_equal "$(<stderr)" "sinkctl: warning: code ran in anonymous memory, which no file holds ($((2 * $1)) branches)"
	expect_no_match paths '\[unknown\]'
	for twist in tail_calls plt signal siglongjmp longjmp jit; do
		expect_calls_along "$1" main "twist_$twist" landed
	done
	expect_calls_along "$1" main twist_tail_calls tail_first tail_middle tail_last
	expect_calls_along "$1" main twist_plt library_calls call_in_library in_library
	expect_calls_along $((2 * $1)) on_signal
	expect_calls_along "$1" main twist_jit '[jit]' tail_last
	expect_calls_along "$1" main twist_dlclose run_first call_first first
	expect_calls_along $((2 * $1)) main twist_dlclose run_second call_second second
	expect_calls_along 1 main twist_fork_and_exec landed
	expect_calls_along "$1" main workload_main workload_run_rounds call_alpha alpha
}

scenario stacks_survive_every_twist topology=shared,server kernel=7.3
stacks_survive_every_twist() {
	as alice taskset -c 1 sinkctl record -- twists 7
	check_twists 7
}

# The decoder reads perf's own files too: each CPU's records in turn, or one thread's without any time.
scenario report_reads_what_perf_records topology=shared kernel=6.12
report_reads_what_perf_records() {
	taskset -c 1 perf record -q -e cs_etm//u -- twists 3
	check_twists 3

	perf record -q -e cs_etm//u --per-thread -- alpha 1000
	report_tree
	expect_calls_along 1000 main workload_main workload_run_rounds call_alpha alpha
	expect_status 65 sinkctl export --format timeline
	expect_stderr 'has no times'
}

# Each thread has one root, which is known, and reaches its calls through its entry function.
check_threads() {
	local n tids
	report_tree
	expect_stdout ': complete$'
	expect_no_match stderr .
	mapfile -t tids < <(awk '$2 == "thread" && $3 != $6 { print $3 }' stdout | sort -n)
	for n in 0 1 2; do
		report_tree --thread "${tids[n]}"
		expect_equal "$(grep -cP '\t;[^;[]*;$' paths) $(cut -d ';' -f 2 paths | sort -u | wc -l)" '1 1' "the roots of thread $n"
		expect_calls_along $((500 * (n + 1))) run_thread workload_run_rounds "call_in_thread_$n" "in_thread_$n"
	done
}

scenario threads_keep_their_stacks topology=shared,server kernel=6.12
threads_keep_their_stacks() {
	local pin=(taskset -c 1)
	not has_per_cpu_sinks || pin=()
	as alice "${pin[@]}" sinkctl record -- in-threads --rounds 5 --pause 1000 100 200 300
	check_threads
	expect_perfs_branches

	# In a PID namespace the trace has no thread ids.
	"${pin[@]}" sinkctl record -- unshare --pid --fork in-threads --rounds 5 --pause 1000 100 200 300
	check_threads
}

scenario exports_and_last_branches topology=shared,server kernel=7.3
exports_and_last_branches() {
	local true_usec source line
	true_usec=$(as alice sinkctl record -m,16M -- requests 1500)
	as alice sinkctl export --format timeline -o timeline.json
	awk -F '"dur":' -v truth="$true_usec" '/"name":"serve_request"/ && ++n && $2 + 0 > longest { longest = $2 + 0; place = n }
		END { print n, place, (longest > 0.9 * truth && longest < 1.1 * truth) }' timeline.json >found
	expect_equal "$(<found)" '1500 1001 1' "the requests, the slow one's place, and whether it took $true_usec us"

	expect_status 139 as alice sinkctl record -- bad-pointer 25
	expect_status 0 as alice sinkctl report --last 3
	expect_stdout 'call +main\+0x[0-9a-f]+ \(bad-pointer.c:16\) -> dispatch \(bad-pointer.c:9\)$' \
		'call +dispatch\+0x[0-9a-f]+ \(bad-pointer.c:10\) -> 0xdead0000 \[unmapped\]$' 'instruction-fault +0xdead0000'

	as alice sinkctl export --format lcov >coverage
	source=$(sed -n '/^SF:.*bad-pointer.c$/,/^end_of_record$/p' coverage)
	for line in FNDA:25,routine FNDA:1,dispatch DA:10,1 DA:11,0 DA:16,1 DA:17,0; do
		grep -qx "$line" <<<"$source" || fail "the coverage lacks $line: $source"
	done
}

has_open() { # PROGRAM FILE-NAME
	[[ $(find "/proc/$(pgrep -x "$1")/fd" -lname "*/$2") ]]
}

# The program is at a path that only the container has, and its threads have no ids in the trace.
scenario profile_example_in_a_container kernel=6.12
profile_example_in_a_container() {
	mkdir inside
	expect_status 0 taskset -c 1 sinkd-profile unshare --mount --pid --fork sh -c \
		"mount -t tmpfs none inside && cp $(command -v in-child) inside && exec inside/in-child --linger gate 30011" &
	await_gate gate
	# The file goes with the container, so the decoder can take it only while that still runs.
	wait_for has_open sinkd-profile in-child
	open_gate gate
	wait $!
	expect_stdout ' 30011 calls of in_child < call_in_child < fork_and_call < workload_run_rounds < .*main < '
}
