#!/bin/bash
# usage: throughput.sh BUILD WORK RUNS
# On the host and a private bus: from a worker through sinkd and sinkctl to a file, beside a direct write.
# It needs a mount namespace of its own.
set -euo pipefail

here=$(dirname "$(realpath "$0")") bin=$1/bin work=$2 runs=$3
# shellcheck source=tests/bench/measure.sh
source "$here/measure.sh"

export PUMP_MIB=512 PUMP_GATE=$work/gate PUMP_SYSFS=$work/sysfs
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$work/bus SINKD_LOG_FOLDER=$work/link-to-logs
RECORD=("$bin/sinkctl" record -q -N --fail-on-gap -o written -- cat "$PUMP_GATE")

start_broker() {
	cat >bus.conf <<-CONF
		<busconfig>
		  <listen>$DBUS_SYSTEM_BUS_ADDRESS</listen>
		  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
		</busconfig>
	CONF
	echo '{}' >sinkd.json
	"$here/../fixtures/make-sysfs" juno "$PUMP_SYSFS"
	dbus-daemon --nofork --config-file bus.conf 2>bus.log &
	bus=$!
	await test -S bus
	"$bin/bench-sinkd" --config sinkd.json --sysfs "$PUMP_SYSFS" 2>sinkd.log &
	broker=$!
	await "$bin/sinkctl" sinks
}

# A hypervisor may take free memory away, and the first write to it then takes several times as long.
warm_memory() {
	PUMP_MIB=$((PUMP_MIB * 3 / 2)) "$bin/bench-pump" written
	rm written
}

# The shell counts the commands that it has waited for, and the broker its workers, in clock ticks.
cpu_usec() {
	awk -v shell=$$ -v hz="$hz" '{ ticks += $16 + $17 + ($1 == shell ? 0 : $14 + $15) }
		END { printf "%.0f", ticks * 1e6 / hz }' /proc/{$$,"$broker","$bus"}/stat
}

measure() { # NAME COMMAND...
	local before
	warm_memory
	before=$(cpu_usec)
	time_as "$@"
	echo "$1-cpu $(($(cpu_usec) - before))"
	(($(stat -c %s written) >= PUMP_MIB << 20))
	rm written
}

cd "$work"
trap 'jobs -pr | xargs -r kill 2>/dev/null || true' EXIT
mkfifo "$PUMP_GATE"
hz=$(getconf CLK_TCK)
mkdir logs
ln -s logs link-to-logs
mount -t tmpfs -o "$(grep -oE 'huge=[a-z_]+' "$here/../../systemd/run-sinkd-logs.mount")" tmpfs logs
start_broker
# A run is over in a fraction of a second, so it takes many for a steady median.
for ((run = 0; run < 3 * runs; run++)); do
	measure direct-write "$bin/bench-pump" written
	measure through-sinkd "${RECORD[@]}"
	# Without the folder, logs are in ordinary pages, as on a kernel that has no others.
	mv link-to-logs link-aside
	measure ordinary-pages "${RECORD[@]}"
	mv link-aside link-to-logs
done
