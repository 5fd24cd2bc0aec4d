#!/bin/bash
# usage: board.sh RUNS PART...
# Runs as root on the board, in the shared folder, and leaves there the recordings to be decoded.
set -euo pipefail

shared=$PWD runs=$1
# shellcheck source=tests/bench/measure.sh
source "$shared/measure.sh"

CALLS=3000000 RACE_RUNS=$((20 * runs)) START_RUNS=$((6 * runs)) IDLE_SECONDS=30
PERF=(perf record -q --no-bpf-event -e cs_etm//u '-m,4M' -o perf.data)
SINKD=(sinkctl record -q -e cs_etm//u '-m,4M' -o perf.data --summary summary)

# keep NAME EXPECTED: hands perf.data to the host, which counts its calls
keep() {
	local file=$1-$((++n_kept)).data verdict=unknown
	[[ ! -e summary ]] || verdict=$(grep -oE '"completeness": *"[a-z-]+"' summary | cut -d '"' -f 4)
	dd if=perf.data of="$shared/$file" bs=4M status=none
	echo "$1 $file $2 $verdict" >>"$shared/recordings"
	rm -f perf.data summary
}

record_long() { # NAME THREADS RECORDER...
	echo "$1-time $("${@:3}" -- timed "$2" "$per_thread")"
	[[ ! -e summary ]] || jq -r --arg name "$1" '.gaps | "\($name)-losses \(map(select(.cause != "sink-pause")) | length)",
		"\($name)-pauses \(map(select(.cause == "sink-pause") | .message | (capture("(?<n>[0-9]+) times").n | tonumber) // 1) | add // 0)"' summary
	keep "$1" $(($2 * per_thread))
}

measure_auto() {
	for ((run = 0; run < runs; run++)); do
		echo "plain-1-time $(timed 1 $CALLS)"
		record_long perf-1 1 "${PERF[@]}"
		record_long whole-1 1 "${PERF[@]/#-m,4M/-m,64M}"
		record_long auto-1 1 "${SINKD[@]}"
	done
}

measure_gapless() {
	for ((run = 0; run < runs; run++)); do
		echo "plain-1-time $(timed 1 $CALLS)"
		record_long gapless-1 1 "${SINKD[@]}" --drain gapless
		echo "plain-2-time $(timed 2 $CALLS)"
		record_long perf-2 2 "${PERF[@]}"
		record_long gapless-2 2 "${SINKD[@]}" --drain gapless
	done
}

record_bursts() { # NAME RECORDER...
	echo "$1-bursts-time $("${@:2}" -- timed 3 500 300)"
	keep "$1-bursts" 450000
}

measure_exact() {
	for ((run = 0; run < runs; run++)); do
		echo "plain-bursts-time $(timed 3 500 300)"
		record_bursts perf "${PERF[@]}"
		record_bursts exact "${SINKD[@]}" --drain exact
		echo "plain-2-time $(timed 2 $CALLS)"
		record_long exact-2 2 "${SINKD[@]}" --drain exact
	done
}

measure_server() {
	local threads per_thread
	for ((run = 0; run < runs; run++)); do
		for threads in 1 4; do
			per_thread=$((CALLS / threads))
			echo "server-plain-$threads-time $(timed $threads "$per_thread")"
			record_long server-perf-$threads $threads "${PERF[@]}"
			record_long server-auto-$threads $threads "${SINKD[@]}"
			record_long server-gapless-$threads $threads "${SINKD[@]}" --drain gapless
		done
	done
}

record_beside_idle() { # NAME THREADS RECORDER...
	local jobs forks
	taskset -c 1 beside-idle "$2" 100 go >took &
	await test -p go
	# When its target exits, perf ends the command and then itself with SIGTERM.
	"${@:3}" -p $! -- sh -c ": >go; tail --pid $! -s 0.5 -f /dev/null" >&2 || (($? == 143))
	wait $!
	read -r jobs forks <took
	printf '%s\n' "$1-jobs-$2 $jobs" "$1-forks-$2 $forks"
	rm -f perf.data summary took
}

# With kernel trace, handling a chunk makes more trace.
record_idle_machine() { # NAME RECORDER...
	"${@:2}" -q -e cs_etm// -m,4M -a -o perf.data -- timed 1 1000 >/dev/null
	echo "$1-machine $(($(stat -c %s perf.data) / 1024))"
	keep "$1-machine" 1000
}

measure_idle() {
	local threads
	ulimit -n 524288
	for ((run = 0; run < runs; run++)); do
		for threads in 0 400 2000; do
			record_beside_idle perf $threads "${PERF[@]}"
			record_beside_idle sinkd $threads "${SINKD[@]}"
		done
		record_idle_machine perf perf record --no-bpf-event
		record_idle_machine sinkd sinkctl record
	done
}

# Two to four threads that sleep between 1 to 16 bursts. perf gets every fifth, being slow to start.
measure_honesty() {
	local threads bursts
	for ((run = 0; run < RACE_RUNS; run++)); do
		threads=$((2 + run % 3)) bursts=$((1 << run / 3 % 5))
		"${SINKD[@]}" -- timed $threads 500 $bursts >/dev/null
		keep race-sinkd $((threads * 500 * bursts))
		"${SINKD[@]}" --drain exact -- timed $threads 500 $bursts >/dev/null
		keep race-exact $((threads * 500 * bursts))
		((run % 5 == 0)) || continue
		"${PERF[@]}" -- timed $threads 500 $bursts >/dev/null
		keep race-perf $((threads * 500 * bursts))
	done
}

# The recorder attaches first, so that its start is not timed and its breakpoints are in place.
time_watched() { # NAME CALLS RECORDER...
	taskset -c 1 timed 1 "$2" 1 go >took &
	await test -p go
	"${@:3}" -p $! -- sh -c ": >go; tail --pid $! -s 0.5 -f /dev/null" >&2 || (($? == 143))
	wait $!
	echo "$1 $(<took)"
	rm -f perf.data* summary took
}

# main() has been entered by then, so a trigger on it is never hit.
measure_triggers() {
	local many=$((CALLS / 10)) hits=5000 flight=("${SINKD[@]}" --flight 4M) address
	printf -v address %#x "$(timed)"
	echo "trigger-hits $hits"
	for ((run = 0; run < runs; run++)); do
		time_watched trigger-none $many "${flight[@]}"
		time_watched trigger-crash $many "${flight[@]}" --trigger crash
		time_watched trigger-unhit $many "${flight[@]}" --trigger call:main --trigger slow:main:1h
		time_watched hits-none $hits "${flight[@]}"
		time_watched hits-call $hits "${flight[@]}" --trigger call:timed
		time_watched hits-slow $hits "${flight[@]}" --trigger slow:timed:1h
		time_watched hits-perf-none $hits "${PERF[@]}" -S
		time_watched hits-perf $hits "${PERF[@]}" -S -e "mem:$address:xu" -c 1
	done
}

monitor_hears() {
	busctl call io.sinkd1 /io/sinkd1 org.freedesktop.DBus.Peer Ping && grep -q Ping messages
}

# From the Release call to the signal that the waiting lease is ready, by the bus's own clock.
hand_over() {
	local first second monitor
	first=$(sinkctl acquire -m,4M -p "$1")
	second=$(busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 4 \
		pid u "$1" detach b true wait-usec t 600000000 aux-size t 4194304 | grep -oE '[0-9]+"' | tr -d '"')
	busctl monitor --json=short --match=member={Ping,Release,PropertiesChanged} >messages &
	monitor=$!
	await monitor_hears
	sinkctl release "$first" >&2
	sleep 1 # polling would slow what is measured
	await grep -q '"ready"' messages
	kill $monitor
	sinkctl discard "$first" >&2
	sinkctl discard "$second" >&2
	jq -rs '(map(select(.payload.data[1].State?.data == "ready"))[0]["timestamp-realtime"]) -
		(map(select(.member == "Release"))[0]["timestamp-realtime"]) | "handover \(.)"' messages
	rm messages
}

# These flags spare perf its search for build-ids and tasks. Its file still decodes, while the binaries are in place.
measure_latency() {
	for ((run = 0; run < START_RUNS; run++)); do
		time_as perf-true "${PERF[@]}" --no-buildid --no-buildid-cache --synth=no -- true
		rm perf.data
		time_as sinkd-true "${SINKD[@]}" -- true
		rm perf.data summary
	done

	sleep infinity &
	local target=$!
	for ((run = 0; run < runs; run++)); do
		hand_over $target
	done
	kill $target
}

status_sum() { # FIELD-REGEX FILE...
	awk -v field="^($1):" '$1 ~ field { sum += $2 } END { print sum }' "${@:2}"
}

broker_pid() {
	systemctl show --value -p MainPID sinkd
}

# In KiB: the peaks of the recorder's processes, and the log as it is at the end.
# A ring is resident only once it has been read, so both runs keep to one CPU and fill its ring.
peak_memory() { # NAME CALLS RECORDER...
	local recorder pids=() log=0
	taskset -c 1 "${@:3}" -o /dev/null -- alpha --linger end "$2" &
	recorder=$!
	await test -p end
	if [[ $3 == sinkctl ]]; then
		pids=("$(broker_pid)" "$(pgrep -x sinkd-capture)")
		log=$(($(find "/proc/${pids[0]}/fd" -lname '*sinkd?log*' -exec stat -L -c %b {} + | head -n 1) / 2))
	fi
	pids=("${pids[@]/#//proc/}" "/proc/$recorder")
	echo "$1 $(($(status_sum VmHWM "${pids[@]/%//status}") + log))"
	: >end
	wait $recorder
}

measure_memory() {
	for ((run = 0; run < runs; run++)); do
		peak_memory perf-short $((CALLS / 10)) "${PERF[@]}"
		peak_memory perf-long $CALLS "${PERF[@]}"
		peak_memory sinkd-short $((CALLS / 10)) "${SINKD[@]}"
		peak_memory sinkd-long $CALLS "${SINKD[@]}"
	done
	rm summary

	local status before
	status=/proc/$(broker_pid)/status
	sleep 2
	before=$(status_sum '.*ctxt_switches' "$status")
	sleep $IDLE_SECONDS
	echo "idle-wakeups $(($(status_sum '.*ctxt_switches' "$status") - before))"
	echo "idle-rss $(status_sum VmRSS "$status")"
	echo "idle-pss $(status_sum Pss "${status%status}smaps_rollup")"
}

export HOME=/tmp/bench
mkdir "$HOME" && cd "$HOME"
n_kept=0 per_thread=$CALLS
systemctl start sinkd

# Once each, so that neither pays for filling caches.
"${PERF[@]}" -- timed 1 1 >/dev/null
"${SINKD[@]}" -- timed 1 1 >/dev/null
rm perf.data* summary

for part in "${@:2}"; do
	echo "bench: $part, at $SECONDS s" >&2
	"measure_$part"
done
tar -c -f "$shared/debug.tar" .debug
echo "return-address $(timed)"
