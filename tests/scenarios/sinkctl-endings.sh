# shellcheck shell=bash
# Every way in which a lease can end: the verdict, the exit status and perf's warning must agree with the calls.

# The command stands at the gate between its two halves when the lease ends.
HALVES='alpha --linger gate 1000; beta 1000'

begin_recording() { # NAME [OPTION...]
	spawn alice taskset -c 1 sinkctl record --name "$1" -o "$1.data" --summary "$1.json" "${@:2}" -- \
		sh -c "$HALVES" 2>"$1.log"
	recorder=$!
	await_gate gate
}

# begin_with_reader NAME: a second reader joins before alpha makes its calls
begin_with_reader() {
	HALVES="alpha --wait gate 0; ${HALVES/gate/middle}" begin_recording "$1"
	spawn alice sinkctl attach "$1" --fail-on-gap -o "$1-reader.data" --summary "$1-reader.json"
	reader=$!
	wait_for has_readers "$(lease_field "$1" id)" 2
	open_gate gate
	await_gate middle
}

# A worker that is killed takes the sink's trace with it. A snapshot drains that first, and may itself be empty.
drain() { # NAME
	sinkctl snapshot -q "$1" -o /dev/null || (($? == 65))
}

finish_recording() { # NAME STATUS [GATE]
	wait_for grep -q 'wrote .* of trace' "$1.log"
	open_gate "${3:-gate}"
	expect_exit "$2" "$recorder"
}

# decodes_as WARNING ALPHA BETA: perf warns of lost data or does not, and finds these calls
decodes_as() {
	check_count calls any alpha "$2"
	check_count calls any beta "$3"
	perf report --stdio --itrace=i100000 >profile 2>&1
	if [[ $1 == warning ]]; then
		expect_match profile 'AUX data lost'
	else
		expect_no_match profile 'AUX data lost'
	fi
}

expect_ending() { # NAME REASON GAP|complete ALPHA BETA
	if [[ $3 == complete ]]; then
		expect_summary "$1.json" reason "$2" completeness complete
		on_host "$1.data" decodes_as silence "$4" "$5"
	else
		expect_summary "$1.json" reason "$2" completeness gaps "gaps | any(.cause == \"$3\")" true
		on_host "$1.data" decodes_as warning "$4" "$5"
	fi
}

scenario sinkctl_endings_that_the_user_chose kernel=6.12 timeout=180
sinkctl_endings_that_the_user_chose() {
	local recorder
	begin_recording exit
	open_gate gate
	expect_exit 0 "$recorder"
	expect_ending exit target-exited complete 1000 1000

	begin_recording release
	as alice sinkctl release release
	finish_recording release 0
	expect_ending release released complete 1000 0

	# The shell dies, and leaves alpha behind at its gate.
	begin_recording signal
	kill -TERM "$recorder"
	finish_recording signal 143
	expect_ending signal released complete 1000 0

	begin_recording duration --duration 6s
	finish_recording duration 0
	expect_match duration.log 'stopped after 6 s, as --duration asked'
	expect_ending duration expired complete 1000 0

	# The shell and the loader make about 130 KiB, and a call about 14 bytes.
	HALVES=${HALVES/1000/30000} begin_recording size --max-size 384K
	finish_recording size 0
	expect_match size.log 'stopped after 384 KiB of trace, as --max-size asked'
	expect_ending size budget complete 10000..30000 0

	local orphan='beta --wait gate 1000 & exec alpha 1000'
	expect_status 65 as alice taskset -c 1 sinkctl record --fail-on-gap -o orphan.data --summary orphan.json -- sh -c "$orphan"
	expect_stderr 'remedy: use --wait-children'
	open_gate gate
	expect_ending orphan target-exited children-alive 1000 0
	wait_for not pgrep -x beta

	spawn alice taskset -c 1 sinkctl record --wait-children -o children.data --summary children.json -- sh -c "$orphan"
	recorder=$!
	await_gate gate
	wait_for not pgrep -x 'alpha|sh' -u alice
	open_gate gate
	expect_exit 0 "$recorder"
	expect_ending children target-exited complete 1000 1000
}

scenario sinkctl_endings_that_cut_a_recording_short topology=shared kernel=7.3 timeout=240
sinkctl_endings_that_cut_a_recording_short() {
	local recorder reader
	put_file /etc/sinkd/sinkd.json <<<'{ "limits": { "contested-time": "3s" } }'
	systemctl reload-or-restart sinkd

	begin_with_reader contested
	expect_status 75 as bob sinkctl record --wait=100ms -o late.data --summary late.json -- touch ran
	expect_summary late.json reason timed-out command_ran false
	as bob sinkctl record --wait -o bob.data -- true
	finish_recording contested 76 middle
	expect_ending contested expired cut-short 1000 0
	expect_exit 76 "$reader"
	expect_ending contested-reader expired cut-short 1000 0
	expect_status 65 as alice sinkctl convert --fail-on-gap contested.data

	begin_recording revoke
	sinkctl revoke revoke
	finish_recording revoke 76
	expect_ending revoke revoked cut-short 1000 0

	begin_with_reader owner
	kill -KILL "$recorder"
	expect_exit 76 "$reader"
	open_gate middle
	expect_ending owner-reader owner-exited cut-short 1000 0
	wait_for not pgrep -x 'alpha|sh' -u alice

	install -m 4755 -o bob "$(command -v beta)" setuid-beta
	HALVES='alpha --linger gate 1000; exec ./setuid-beta --linger end 1000' begin_recording setuid
	drain setuid
	open_gate gate
	wait_for grep -q wrote setuid.log
	open_gate end
	expect_exit 76 "$recorder"
	expect_summary setuid.json reason access-lost completeness gaps
	on_host setuid.data decodes_as warning 1000 0

	begin_recording worker
	drain worker
	pkill -KILL --parent "$(sinkd_pid)"
	finish_recording worker 76
	expect_ending worker failed capture-failed 1000 0

	begin_recording restart
	systemctl restart sinkd
	finish_recording restart 76
	expect_ending restart shutdown cut-short 1000 0
	expect_status 65 as alice sinkctl convert --fail-on-gap restart.data

	begin_recording daemon
	drain daemon
	kill -KILL "$(sinkd_pid)"
	finish_recording daemon 76
	expect_ending daemon cut-short cut-short 1000 0
}
