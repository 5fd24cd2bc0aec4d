# shellcheck shell=bash
# What a scenario can call. docs/board.md explains how to write one.

CLEANUPS=$RESULT/cleanups

fail() {
	echo "$*" >&2
	exit 1
}

skip() { # REASON
	echo "$*" >"$RESULT/skipped"
	exit 0
}

# defer COMMAND...: runs it after the scenario, however that ends; the last deferred runs first
defer() {
	echo "${*@Q}" >>"$CLEANUPS"
}

need_board() {
	[[ -d /board ]] || skip "needs the virtual board"
}

has_per_cpu_sinks() {
	[[ -e /sys/bus/coresight/devices/trbe0 ]]
}

sink_of_cpu_0() {
	if has_per_cpu_sinks; then echo trbe0; else echo tmc_etr0; fi
}

# --- Users

home_of() { # USER: a folder that is empty when the scenario starts
	echo "$WORK/home/$1"
}

# become USER COMMAND...: in place of this shell, which may be a background job. Those ignore SIGINT and SIGQUIT.
become() {
	HOME=$WORK/home/$1 USER=$1 exec env --default-signal=INT,QUIT setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}

as() { # USER COMMAND...
	HOME=$WORK/home/$1 USER=$1 setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}

# spawn USER COMMAND...: in the background, with $! the command's own PID
spawn() {
	become "$@" <&0 &
}

# --- Expectations

# expect_status STATUS COMMAND...: keeps the command's output in the files stdout and stderr
expect_status() {
	local expected=$1 status=0
	shift
	"$@" >"$WORK/stdout" 2>"$WORK/stderr" || status=$?
	cat "$WORK/stdout" "$WORK/stderr" >&2
	((status == expected)) || fail "exit status $status, not $expected: $*"
}

# expect_exit STATUS PID: waits for a background job
expect_exit() {
	local status=0
	wait "$2" || status=$?
	((status == $1)) || fail "exit status $status, not $1, from process $2"
}

expect_match() { # FILE REGEX...
	local pattern
	for pattern in "${@:2}"; do
		grep -qE -- "$pattern" "$1" || fail "nothing matches '$pattern' in $1:"$'\n'"$(head -n 40 "$1")"
	done
}

expect_no_match() { # FILE REGEX
	[[ -e $1 ]] || fail "$1 does not exist"
	! grep -E -m 5 -- "$2" "$1" >&2 || fail "'$2' matches in $1"
}

expect_stdout() { # REGEX...: of the last expect_status
	expect_match "$WORK/stdout" "$@"
}

expect_stderr() { # REGEX...
	expect_match "$WORK/stderr" "$@"
}

expect_equal() { # ACTUAL EXPECTED [WHAT]
	[[ $1 == "$2" ]] || fail "${3:-the value} is '$1', not '$2'"
}

# not COMMAND...: unlike `!`, this fails the scenario when the command succeeds
not() {
	! "$@"
}

# wait_for COMMAND...: until it succeeds, or the scenario times out
wait_for() {
	local silent start pause
	echo "waiting for: $*" >&2
	exec {silent}<>"$WORK/.silent"
	until start=${EPOCHREALTIME/[.,]/} && "$@" >/dev/null 2>&1; do
		# Rest for twice as long as the command took, so that polling leaves the machine to what is awaited.
		pause=$((2 * (${EPOCHREALTIME/[.,]/} - start)))
		printf -v pause 0.%06d $((pause < 30000 ? 30000 : pause > 300000 ? 300000 : pause))
		read -r -t "$pause" -u $silent || true # starting `sleep` would keep an emulated CPU busy
	done
	exec {silent}<&-
}

# --- Workloads' gates

await_gate() { # GATE: until a workload stands at it
	wait_for test -p "$1"
}

open_gate() { # GATE
	await_gate "$1"
	: >"$1"
}

tid_of() { # FUNCTION FILE: from a workload's output
	awk -v name="$1" '$1 == name { print $2; found = 1 } END { exit !found }' "$2"
}

# --- The machine. Every change is undone after the scenario.

set_file() { # PATH VALUE: for /proc/sys and /sys
	# shellcheck disable=SC2016 # the inner shell expands them
	defer sh -c 'echo "$1" >"$0"' "$1" "$(<"$1")"
	echo "$2" >"$1"
}

# put_file PATH: writes standard input to it
put_file() {
	local backup
	if [[ -e $1 ]]; then
		backup=$(mktemp -p "$WORK")
		cp -p "$1" "$backup"
		defer cp -p "$backup" "$1"
	else
		defer rm -f "$1"
	fi
	install -D -m 644 <(cat) "$1"
}

use_bus() { # daemon|broker
	need_board
	[[ $1 != daemon || -e /run/board-bus ]] || return 0
	defer board-bus daemon
	board-bus "$1"
}

use_polkit() {
	need_board
	defer board-polkit off
	board-polkit on
}

slow_etr_stop() { # USEC
	need_board
	defer board-switch etr-stop 0
	board-switch etr-stop "$1"
}

forbid_tracer() { # CPU
	need_board
	defer board-switch authorise "$1"
	board-switch forbid "$1"
}

# From now on, a ring of 8 MiB or more silently gets a smaller ETR buffer. Call it while nothing traces.
shrink_etr_buffers() {
	need_board
	defer board-switch small-buffer off
	board-switch small-buffer on
}

# --- Recordings. These checks run after the scenario, on the host, where decoding is faster.

# Copies a recording and its owner's build-id cache, as they are now, and prints the copy's name.
hand_over() { # FILE
	local owner size identity name cache
	[[ -s $1 ]] || fail "$1 is missing or empty"
	read -r owner size identity < <(stat -c '%U %s %i-%.9Z' "$1")
	name=recording-$size-$identity cache=$WORK/home/$owner/.debug
	if [[ ! -d $RESULT/$name ]]; then
		mkdir "$RESULT/$name"
		cat "$1" >"$RESULT/$name/perf.data"
		[[ ! -d $cache ]] || tar -c -C "$cache" -f "$RESULT/$name/debug.tar" .
	fi
	echo "$name"
}

# on_host [--perf VERSION|all] FILE FUNCTION [ARG...]
# Calls a function of the scenario's file in a folder that holds FILE as perf.data.
on_host() {
	local version=default name
	[[ $1 != --perf ]] || { version=$2 && shift 2; }
	name=$(hand_over "$1")
	set -- "$version" "$name" "$@"
	echo "check_recording ${*@Q}" >>"$RESULT/checks"
}

expect_counted() { # KIND ARG...
	local kind=$1 version=default tid=any
	shift
	while [[ $1 == --* ]]; do
		case $1 in
		--perf) version=$2 ;;
		--tid) tid=$2 ;;
		*) fail "unknown option $1" ;;
		esac
		shift 2
	done
	[[ $# == 3 && $tid ]] || fail "usage: expect_$kind [--perf VERSION|all] [--tid TID] FILE FUNCTION COUNT"
	on_host --perf "$version" "$1" check_count "$kind" "$tid" "$2" "$3"
}

# expect_calls [--perf VERSION|all] [--tid TID] FILE FUNCTION COUNT
# COUNT is N, MIN..MAX or MIN..
expect_calls() {
	expect_counted calls "$@"
}

# expect_branches: likewise for the branches that start in FUNCTION, which may be a regular expression
expect_branches() {
	expect_counted branches "$@"
}

# count_calls FILE FUNCTION: decodes here and now
count_calls() {
	HOME=$WORK/home/$(stat -c %U "$1") tally "$1" | sum_tally calls any "$2"
}

# shellcheck source=tests/scenarios/harness/tally.sh
source "$SCENARIOS/harness/tally.sh"

# shellcheck source=tests/scenarios/harness/leases.sh
source "$SCENARIOS/harness/leases.sh"
# shellcheck source=tests/scenarios/harness/summary.sh
source "$SCENARIOS/harness/summary.sh"
