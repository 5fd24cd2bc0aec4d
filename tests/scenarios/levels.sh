# shellcheck shell=bash
# What a recording holds: user or kernel trace, filtered trace, and samples.

scenario a_system_call_in_kernel_trace kernel=7.3 timeout=300
a_system_call_in_kernel_trace() {
	sinkctl record -e cs_etm//k -- in-kernel 100
	expect_equal "$(count_calls perf.data __arm64_sys_getppid)" 100

	sinkctl record -e cs_etm//k -o - -- in-kernel 10 | sinkctl convert - -o piped.data
	on_host piped.data traces_a_kernel_at "$(awk '$3 == "_stext" { print $1; exit }' /proc/kallsyms)"
}

# Only the program's own branches are counted, so the host needs no copy of the kernel. The drains that
# saving the trace would call for show in the number of chunks.
scenario machine_wide_kernel_trace_keeps_every_call topology=shared kernel=6.12
machine_wide_kernel_trace_keeps_every_call() {
	sinkctl record -e cs_etm// -a -m,16M --summary summary -- alpha 1000
	expect_complete summary
	expect_summary summary chunks 1
	expect_calls perf.data alpha 1000
}

# Decoding kernel trace in the guest takes too long to do twice.
traces_a_kernel_at() { # ADDRESS
	perf report -f -D >dumped
	expect_match dumped "MMAP2 .*\[0x$1.* <[0-9a-f]{40}>.*kernel.kallsyms" 'Addr=0xFFFF'
}

holds_no_kernel_address() {
	perf script -f --itrace=b --show-mmap-events -F ip,addr >decoded
	perf script -f --no-itrace -F ip >samples
	perf report -f -D >dumped
	expect_match samples '[0-9a-f]{8}'
	expect_match dumped 'Addr=0x0000'
	cat decoded samples >all
	expect_no_match all '\bffff[0-9a-f]{12}\b|0xffff[0-9a-f]{12}\b|kallsyms'
	expect_no_match dumped 'Addr=0xFFFF|PERF_RECORD_(KSYMBOL|TEXT_POKE|BPF)'
}

scenario user_trace_holds_no_kernel_address topology=shared,server kernel=6.12
user_trace_holds_no_kernel_address() {
	as alice sinkctl record -e cs_etm//u -e cpu-clock -e page-faults/period=1/ -- in-kernel 1000
	on_host perf.data holds_no_kernel_address
}

has_samples() { # EVENT FUNCTION
	perf script -f --no-itrace -F event,ip,sym >samples
	expect_match samples "$1.* $2\$"
}

scenario samples_beside_trace kernel=7.3
samples_beside_trace() {
	set_file /proc/sys/kernel/perf_event_max_sample_rate 2000 # below the default rate
	as alice sinkctl record -e cs_etm//u -e cpu-clock -e page-faults/period=1/ --summary summary -- alpha 100000
	expect_complete_but_for_pauses summary
	expect_calls perf.data alpha "$(but_for_pauses summary 100000)"
	on_host --perf all perf.data has_samples cpu-clock '(call_)?alpha'
	on_host perf.data has_samples page-faults '.*'
}

scenario a_filter_on_one_function kernel=6.12
a_filter_on_one_function() {
	install -D "$(command -v alpha)" 'my programs/the alpha'
	as alice sinkctl record --filter "filter alpha @ $WORK/my programs/the alpha" --summary summary \
		-- './my programs/the alpha' 10000
	expect_complete summary
	on_host --perf all perf.data only_branches_of alpha 10000
}

only_branches_of() { # FUNCTION COUNT
	tally perf.data >table
	expect_equal "$(awk '$1 == "branches" { print $3 }' table | sort -u | xargs)" "$1" "what has branches"
	# An interrupt within the function is a branch too.
	(($(sum_tally branches any "$1" <table) >= $2)) || fail "too few branches: $(<table)"
}

scenario a_filter_on_a_running_process topology=shared,server kernel=7.3
a_filter_on_a_running_process() {
	spawn alice taskset -c 1 in-threads --wait go 3000 4000 >tids
	await_gate go
	as alice sinkctl record --filter "filter in_thread_1 @ $(command -v in-threads)" -p $! \
		-- sh -c ": >go; tail --pid $! -s 0.1 -f /dev/null"
	on_host perf.data only_branches_of in_thread_1 4000
}

scenario start_and_stop_filters kernel=7.3
start_and_stop_filters() {
	local program
	program=$(command -v alpha)
	local filter="start call_alpha @ $program, stop workload_pass_gate @ $program"
	as alice taskset -c 1 sinkctl record --filter "$filter" --summary summary -- alpha 1000
	expect_complete summary
	expect_calls perf.data alpha 1000
	expect_branches perf.data workload_parse 0

	as alice sinkctl record --filter "$filter" --summary summary -- taskset -c 1 taskset -c 2 alpha 1000
	jq -e 'any(.gaps[]; .cause == "untraced-cpu" and .possible)' summary >/dev/null || fail "no warning of the move"
}
