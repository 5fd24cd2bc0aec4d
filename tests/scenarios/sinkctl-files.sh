# shellcheck shell=bash
# What sinkctl writes: perf.data, streams and the build-id cache, and what perf's tools make of them.

scenario sinkctl_streams_through_a_pipe kernel=6.12
sinkctl_streams_through_a_pipe() {
	as alice sinkctl record -o - -- sh -c 'echo chatter; exec alpha 1000' 2>log | tee stream |
		as alice sinkctl convert -
	expect_match log '^chatter$'
	expect_calls --perf all perf.data alpha 1000

	as alice sinkctl record -- beta 10
	expect_calls perf.data.old alpha 1000

	head -c -40 stream >short
	expect_status 0 as alice sinkctl convert short -o short.data
	expect_stderr 'cut short'
	expect_status 65 as alice sinkctl convert short -o short.data --fail-on-gap
	expect_status 65 as alice sinkctl convert /etc/passwd
	expect_calls perf.data beta 10
}

is_larger() { # FILE BYTES
	(($(stat -c %s "$1") > $2))
}

scenario sinkctl_converts_after_kill_9 kernel=6.12
sinkctl_converts_after_kill_9() {
	spawn alice sinkctl record --drain=gapless -- alpha --rounds 100000 --pause 20000 1000
	local recorder=$!
	wait_for is_larger perf.data 1000000
	kill -9 $recorder
	expect_exit 137 $recorder
	expect_status 0 as alice sinkctl convert perf.data
	expect_stderr 'cut short'
	expect_calls --perf all perf.data alpha 1000..
}

scenario sinkctl_converts_after_a_full_disk kernel=6.12
sinkctl_converts_after_a_full_disk() {
	mkdir small
	mount -t tmpfs -o size=1M,mode=777 tmpfs small
	defer umount "$WORK/small"
	expect_status 74 as alice sinkctl record -o small/perf.data --summary summary.json -- \
		alpha --rounds 150 --pause 10000 1000
	expect_stderr 'small/perf.data.*No space left'
	expect_summary summary.json command_status 0 reason io-error
	as alice sinkctl convert small/perf.data
	expect_calls perf.data alpha 1000..
}

scenario sinkctl_survives_a_rebuild kernel=6.12
sinkctl_survives_a_rebuild() {
	cp "$(type -P alpha)" app
	as alice sinkctl record -N -o uncached.data -- ./app 10
	as alice sinkctl record -B -o bare.data -- ./app 10
	not test -e "$(home_of alice)/.debug"

	# A flight recorder that starts late caches its target's binaries then.
	spawn alice ./app --wait go 10
	await_gate go
	as alice sinkctl acquire --name late --flight 1M --no-start -p $!
	as alice sinkctl start late
	test -d "$(home_of alice)/.debug$WORK/app"
	as alice sinkctl discard late
	open_gate go
	wait $!
	rm -r "$(home_of alice)/.debug"

	as alice sinkctl record -- ./app 1000
	cp "$(type -P in-threads)" app
	expect_equal "$(count_calls perf.data alpha)" 1000
	expect_calls --perf all perf.data alpha 1000
}

scenario sinkctl_feeds_perf_inject_and_report kernel=6.12
sinkctl_feeds_perf_inject_and_report() {
	as alice sinkctl record -- alpha 50000
	on_host --perf all perf.data inject_and_report
}

inject_and_report() {
	perf report --stdio --sort symbol >profile &&
		grep -q call_alpha profile &&
		perf inject --itrace=i10000il64 --strip -i perf.data -o injected.data &&
		perf report -i injected.data --stdio >profile &&
		grep -q call_alpha profile &&
		perf script -i injected.data -F brstack >stacks &&
		awk 'NF == 64 { full++ } END { exit full < 10 }' stacks
}
