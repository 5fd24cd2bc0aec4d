# shellcheck shell=bash
# The basic promise: an unprivileged user records, stock perf decodes exactly, and others are kept out.

scenario calls_in_the_program topology=shared,server
calls_in_the_program() {
	systemctl start sinkd
	as alice sinkctl record -- alpha 10000
	expect_equal "$(stat -c %U perf.data)" alice "the recording's owner"
	expect_calls --perf all perf.data alpha 10000
}

scenario calls_in_a_library
calls_in_a_library() {
	as alice sinkctl record -- in-library 10000
	expect_calls perf.data in_library 10000
}

scenario calls_in_a_forked_child
calls_in_a_forked_child() {
	as alice sinkctl record -- taskset -c 1 in-child 10000 >tids
	expect_calls --tid "$(tid_of in_child tids)" perf.data in_child 10000
}

scenario alice_decodes_for_herself kernel=7.3
alice_decodes_for_herself() {
	not as alice perf record -e cs_etm//u -o stock.data -- alpha 1
	as alice sinkctl record -- alpha 1000
	as alice perf report --stdio --itrace=b --sort symbol -n >profile
	expect_match profile ' 10[0-9][0-9] +\[\.\] alpha\b'
}

scenario a_held_sink_is_busy topology=shared
a_held_sink_is_busy() {
	spawn alice sinkctl record -o alice.data -- alpha --wait go 10000
	local recorder=$!
	await_gate go

	expect_status 75 as bob sinkctl record -o bob.data -- touch ran
	expect_stderr tmc_etr0 alice
	[[ ! -e ran ]] || fail "bob's command ran"

	open_gate go
	expect_exit 0 $recorder
	as bob sinkctl record -o bob.data -- beta 10000
	expect_calls alice.data alpha 10000
	expect_calls bob.data beta 10000
	expect_branches bob.data '(call_)?alpha' 0
}

has_worker() {
	pgrep --parent "$(systemctl show --value -p MainPID sinkd)"
}

scenario a_killed_client_frees_the_sink
a_killed_client_frees_the_sink() {
	spawn alice sinkctl record -o alice.data -- alpha --wait go 10000
	local recorder=$!
	await_gate go
	has_worker

	kill -KILL $recorder
	wait_for not has_worker
	as bob sinkctl record -o bob.data -- beta 10000
	expect_calls bob.data beta 10000
	open_gate go # her program is still running
}

scenario others_processes_are_refused
others_processes_are_refused() {
	spawn alice alpha --wait go 10000
	await_gate go
	expect_status 77 as bob sinkctl record -p $!
	[[ ! -e perf.data ]] || fail "bob got a recording"
}

scenario outsiders_are_told_the_fix
outsiders_are_told_the_fix() {
	expect_status 77 as carol sinkctl record -- touch ran
	expect_stderr 'group.*sinkd|sinkd.*group|usermod'
	[[ ! -e ran ]] || fail "carol's command ran"
}

scenario without_coresight topology=none
without_coresight() {
	systemctl start sinkd
	expect_status 0 as alice sinkctl sinks --json
	expect_equal "$(jq 'if type == "array" then . else .sinks end | length' stdout)" 0 "the number of sinks"
	expect_status 69 as alice sinkctl record -- touch ran
	expect_stderr CoreSight
	[[ ! -e ran ]] || fail "the command ran"
}
