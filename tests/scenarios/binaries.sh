# shellcheck shell=bash
# Whatever perf cannot decode on another machine gets a warning, and nothing else does.

has_cached_memfd() {
	compgen -G "$(home_of alice)/.debug/memfd:*/*/elf" >/dev/null
}

scenario every_binary_is_cached_or_named kernel=6.12
every_binary_is_cached_or_named() {
	local size recorder
	for size in long short; do
		expect_status 0 as alice sinkctl record -- $size-build-id 1000
		expect_no_match stderr warning
		expect_calls --perf all perf.data ${size}_build_id 1000
	done

	# The kernel reports no build-id of this length, so the stream must be given it.
	rm -r "$(home_of alice)/.debug"
	as alice sinkctl record -o - -- long-build-id 300 >stream
	expect_status 0 as alice sinkctl convert stream
	expect_no_match stderr warning
	expect_calls perf.data long_build_id 300

	expect_status 0 as alice sinkctl record -- no-build-id 10
	expect_stderr 'warning: .* lacks /[a-z/]*/no-build-id: no build-id'

	spawn alice sinkctl record -- from-memfd "$(type -P alpha)" --linger end 1000 2>log
	recorder=$!
	await_gate end
	wait_for has_cached_memfd
	open_gate end
	expect_exit 0 $recorder
	expect_no_match log 'anonymous|lacks'
	expect_calls --perf all perf.data alpha 1000
}

scenario reused_addresses_are_warned_of kernel=7.3
reused_addresses_are_warned_of() {
	expect_status 0 as alice sinkctl record -- loads 1500 libcalls.so
	expect_no_match stderr warning
	expect_calls perf.data in_library 1500

	expect_status 0 as alice sinkctl record -- loads 1500 libcalls.so libother-calls.so
	expect_stderr 'warning: .*/libother-calls.so where .*/libcalls.so had been, and perf misreads'

	# Without randomisation, every program is at the same address. The last one must still decode.
	expect_status 0 as alice setarch -R sinkctl record -- alpha 1000
	expect_no_match stderr warning
	expect_status 0 as alice setarch -R sinkctl record -- env alpha 1000
	expect_stderr 'warning: .*/alpha where .*/env had been, and perf misreads'
	expect_no_match stderr 'decodes neither'
	expect_calls perf.data alpha 1000
}

scenario a_child_in_a_pid_namespace_is_warned_of kernel=7.3
a_child_in_a_pid_namespace_is_warned_of() {
	expect_status 0 as alice sinkctl record -- unshare -Urpf in-threads 10 10
	expect_stderr 'PID namespace'
	expect_status 0 as alice sinkctl record -- unshare -Urf in-threads 10 10
	expect_no_match stderr 'PID namespace'
}
