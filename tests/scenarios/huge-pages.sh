# shellcheck shell=bash
# The log in huge pages.

log_of_worker() {
	echo "/proc/$(pgrep -x sinkd-capture)/fd/4"
}

huge_pages_kib() {
	awk '$1 == "ShmemHugePages:" { print $2 }' /proc/meminfo
}

log_holds_at_most() { # BYTES
	(($(stat -L -c '%b * %B' "$(log_of_worker)") <= $1))
}

# record_in_huge_pages LOG-REGEX: the reader stops once it is past the ordinary pages at the log's start. Its pipe
# then refers to a huge page that the log has finished with in part, and a hole there would zero that trace.
record_in_huge_pages() {
	spawn alice sinkctl record --drain gapless --summary summary -- taskset -c 1 \
		sh -c 'alpha --linger pause 350000; alpha --linger stall 250000; beta --linger end 1'
	local recorder=$!
	await_gate pause
	expect_match <(readlink "$(log_of_worker)") "$1"
	kill -STOP $recorder
	open_gate pause
	await_gate stall
	(($(huge_pages_kib) >= 2048)) || fail "the log has no huge page"
	kill -CONT $recorder
	open_gate stall
	await_gate end
	wait_for log_holds_at_most $((6 << 20))
	open_gate end
	expect_exit 0 $recorder
	expect_calls perf.data alpha 600000
	expect_equal "$(jq '[.gaps[] | select(.cause != "sink-race")] | length' summary)" 0 "the number of gaps"
}

scenario a_long_recording_gets_huge_pages topology=shared
a_long_recording_gets_huge_pages() {
	record_in_huge_pages '^/run/sinkd/logs/'
	expect_equal "$(ls -A /run/sinkd/logs)" '' "the files that have a name"
	not as alice ls /run/sinkd/logs
}

scenario recording_works_without_the_mount topology=shared kernel=6.12
recording_works_without_the_mount() {
	local knob=/sys/kernel/mm/transparent_hugepage/shmem_enabled
	defer sh -c "echo $(sed -E 's/.*\[(.*)].*/\1/' $knob) >$knob"
	echo within_size >$knob
	systemctl stop sinkd run-sinkd-logs.mount
	defer systemctl daemon-reload
	put_file /run/systemd/system/run-sinkd-logs.mount.d/refused.conf <<<$'[Mount]\nOptions=no-such-option'
	defer systemctl reset-failed run-sinkd-logs.mount
	systemctl daemon-reload
	record_in_huge_pages '^/memfd:'
}
