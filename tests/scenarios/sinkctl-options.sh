# shellcheck shell=bash
# sinkctl record's options, exit statuses and messages.

scenario sinkctl_passes_on_the_commands_status kernel=6.12
sinkctl_passes_on_the_commands_status() {
	expect_status 3 as alice sinkctl record --summary summary.json -- sh -c 'echo out; exit 3'
	expect_equal "$(<stdout)" out
	expect_stderr 'wrote .* of trace to perf.data: complete'
	expect_summary summary.json command_ran true command_status 3 reason target-exited 'bytes > 0' true \
		completeness complete gaps '[]' message null

	expect_status 137 as alice sinkctl record -q -- sh -c 'kill -9 $$'
	expect_equal "$(<stderr)" "" "the output of -q"
	expect_status 127 as alice sinkctl record --summary summary.json -- no-such-program
	expect_summary summary.json command_ran false reason exec-failed
	expect_status 126 as alice sinkctl record -- /etc/passwd
}

scenario sinkctl_refuses_with_the_choices topology=shared kernel=6.12
sinkctl_refuses_with_the_choices() {
	echo precious >perf.data
	refused() { # STATUS REGEX OPTION...
		expect_status "$1" as alice sinkctl record "${@:3}" --summary summary.json -- touch ran
		expect_stderr "$2"
		expect_summary summary.json command_ran false exit_status "$1" bytes 0
	}
	refused 64 'tmc_etr9.*tmc_etr0' -e cs_etm/@tmc_etr9/u
	refused 64 'tmc_etr9.*tmc_etr0' --sink tmc_etr9
	refused 64 'timestomp.*timestamp' -e cs_etm/timestomp/u
	refused 64 'no preset 10.*0 to 9' -e cs_etm/autofdo,preset=10/u
	refused 64 'intel_pt.*cs_etm' -e intel_pt//u
	refused 64 '--call-graph' --call-graph dwarf
	refused 64 "no function 'nothing'" --filter "filter nothing @ $(type -P alpha)"
	refused 64 'the unit no-such.service does not exist' --unit no-such
	refused 64 'cgroup /sys/fs/cgroup/no-such: No such' -G no-such
	refused 74 'missing/out' -o missing/out
	refused 77 . -e cs_etm//k
	expect_status 64 sinkctl record -C 9 -- touch ran
	expect_stderr '9.*0-3'
	expect_status 64 sinkctl record -S 1M -- touch ran
	expect_stderr 'as in -S1M'
	expect_status 64 sinkctl record --summary ./perf.data -- touch ran
	expect_stderr 'overwrite the trace'

	expect_equal "$(echo ran* perf.data*) $(<perf.data)" "ran* perf.data precious"
}

scenario sinkctl_falls_back_to_user_space topology=shared kernel=6.12
sinkctl_falls_back_to_user_space() {
	expect_status 0 as alice sinkctl record -e cs_etm/@tmc_etr0,timestamp/ -m,1M --no-bpf-event -- alpha 1000
	expect_stderr 'user space only'
	expect_calls perf.data alpha 1000

	expect_status 0 as alice sinkctl record -e cs_etm/autofdo,preset=9/ -o autofdo.data -- alpha 1000
	expect_stderr 'user space only' ': complete$'

	expect_status 0 sinkctl acquire -e cs_etm// -p $$ --no-start
	expect_no_match stderr 'user space only'
	sinkctl leases --json | jq -e 'last.details.kernel'
}

scenario sinkctl_filters_by_symbol kernel=6.12
sinkctl_filters_by_symbol() {
	mkdir 'my apps, too'
	cp "$(type -P alpha)" 'my apps, too/the app'
	as alice sinkctl record --filter 'filter call_alpha @ my apps, too/the app' -- './my apps, too/the app' 1000
	# A call and a jump back in each round. Whether the ends of the loop show depends on the compiler.
	expect_branches perf.data call_alpha 1999..2003
	on_host perf.data only_these_branch call_alpha

	# A start holds only for the CPU that ran it.
	as alice taskset -c 1 sinkctl record -o window.data --filter "start call_alpha @ $(type -P alpha)" \
		--filter "stop workload_pass_gate @ $(type -P alpha)" -- alpha 1000
	expect_calls window.data alpha 1000
	expect_branches window.data workload_parse 0
}

only_these_branch() { # FUNCTION
	local found
	found=$(tally perf.data | awk '$1 == "branches" && $3 != "[unknown]" { print $3 }' | sort -u)
	[[ $found == "$1" ]] || { echo "branches start in: $found" >&2 && return 1; }
}

scenario sinkctl_adds_sampling_events kernel=6.12
sinkctl_adds_sampling_events() {
	# The board's slow PMU interrupts would make the kernel lower its highest sample rate for good.
	set_file /proc/sys/kernel/perf_cpu_time_max_percent 0
	as alice sinkctl record -e cs_etm//u -e cpu-clock/freq=500/,page-faults/period=1/u \
		-e cycles/period=1000000/ -- alpha 20000
	expect_calls --perf all perf.data alpha 20000
	on_host --perf all perf.data has_samples_of cpu-clock page-faults cycles
}

has_samples_of() { # EVENT...
	local event
	perf script --no-itrace -F event >events
	for event; do
		grep -q "$event" events || { echo "no sample of $event" >&2 && return 1; }
	done
}

scenario sinkctl_limits_free_the_sink kernel=6.12
sinkctl_limits_free_the_sink() {
	spawn alice sinkctl record --max-size=16K --summary summary.json -- alpha --linger end 5000 2>log
	local recorder=$!
	wait_for grep -q 'runs on untraced' log
	expect_equal "$(sinkctl sinks --json | jq -r '.[0].state')" free
	open_gate end
	expect_exit 0 $recorder
	expect_summary summary.json reason budget command_status 0
}

scenario sinkctl_runs_perfs_lines topology=clusters kernel=6.12 timeout=180
sinkctl_runs_perfs_lines() {
	# Only a background lease is sure to be ready when -v describes it, since others start with their grant.
	expect_status 0 as alice sinkctl record --priority background -vvv -s -c 1 \
		-e '{cs_etm/@tmc_etr0/,page-faults}:u' -m ,8M -- alpha 1000
	expect_stderr 'lease [0-9]+ of alice: ready .* on tmc_etr0' 'CPUs 0-3, each with a trace buffer of 8 MiB' \
		'opened cs_etm.* in user space, ' 'type 1, config 0x2, .*sample_period 1,' 'CPU 3: ETMv4 to tmc_etr0, TRCCONFIGR'
	expect_calls perf.data alpha 1000
	on_host perf.data has_samples_of page-faults

	expect_status 0 as alice taskset -c 0 sinkctl record -o moved.data -e cs_etm/@tmc_etf1/u -- taskset -c 2 beta 1000
	expect_stderr 'remedy: leave out the sink tmc_etf1, or keep the target on CPUs 2-3'
	expect_calls moved.data beta 1000

	expect_status 77 as alice sinkctl record --kcore -o kernel -- touch ran
	expect_status 64 sinkctl record --kcore -o - -- touch ran
	expect_equal "$(echo ran* kernel*)" 'ran* kernel*'
	taskset -c 1 sinkctl record --kcore -o kernel -e cs_etm/@tmc_etr0/k -m,16M -- in-kernel 100
	tar -c -f kernel.tar kernel
	# With --duration the copy is made before the grant. The name may end in a slash.
	taskset -c 1 sinkctl record --kcore -o brief/ -e cs_etm/@tmc_etr0/k --duration 1h -- in-kernel 100
	test -s brief/kcore_dir/kcore
	on_host kernel.tar decodes_the_kernel
}

# The host has no copy of the board's kernel but the one in the directory.
decodes_the_kernel() {
	tar -x -f perf.data --no-same-owner
	expect_equal "$(tally kernel | sum_tally calls any __arm64_sys_getppid)" 100 'the calls of getppid'
}

scenario sinkctl_names_gaps_and_remedies kernel=6.12
sinkctl_names_gaps_and_remedies() {
	expect_status 65 as alice taskset -c 1 sinkctl record --drain=off -m,64K --fail-on-gap --summary summary.json \
		-- alpha 200000
	expect_stderr 'sink-wrap|ring-full' 'remedy: .*--drain=gapless' 'not complete'
	expect_summary summary.json completeness gaps command_status 0 'gaps[0].monotonic_nsec > 0' true

	expect_status 65 as alice sinkctl record -D -1 --summary empty.json -- alpha 10
	expect_summary empty.json bytes 0 completeness gaps
	expect_stderr 'no trace was captured: tracing was never enabled'
}

scenario sinkctl_warns_of_what_perf_decodes_badly kernel=6.12
sinkctl_warns_of_what_perf_decodes_badly() {
	expect_status 0 as alice sinkctl record -- with-jit 10
	expect_stderr 'anonymous executable memory'
	expect_status 0 unshare --pid --fork --mount-proc sinkctl record -o inner.data -- alpha 10
	expect_stderr 'PID namespace'
	expect_status 0 as alice sinkctl record -- alpha 10
	expect_no_match stderr warning
}

scenario sinkctl_on_a_terminal kernel=6.12
sinkctl_on_a_terminal() {
	mkfifo keys
	systemd-run --pty --wait --quiet --same-dir --uid alice --setenv TERM=xterm --setenv HOME="$(home_of alice)" \
		sinkctl record -- alpha --linger end 1000 <>keys >screen &
	local terminal=$!
	await_gate end
	wait_for grep -q '\[ recording: .* of trace' screen
	printf '\003' >keys
	expect_exit 130 $terminal
	expect_match screen 'wrote .* complete'
	expect_calls perf.data alpha 1000
}
