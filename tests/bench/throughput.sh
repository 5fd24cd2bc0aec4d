#!/bin/bash
# usage: throughput.sh BUILD WORK RUNS
# On the host and a private bus: from a worker through sinkd and sinkctl to a file, beside a direct write.
set -euo pipefail

here=$(dirname "$(realpath "$0")") bin=$1/bin work=$2 runs=$3
# shellcheck source=tests/bench/measure.sh
source "$here/measure.sh"

export PUMP_MIB=512 PUMP_GATE=$work/gate PUMP_SYSFS=$work/sysfs
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$work/bus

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
	await test -S bus
	"$bin/bench-sinkd" --config sinkd.json --sysfs "$PUMP_SYSFS" 2>sinkd.log &
	await "$bin/sinkctl" sinks
}

# A hypervisor may take free memory away, and the first write to it then takes several times as long.
warm_memory() {
	PUMP_MIB=$((PUMP_MIB * 3 / 2)) "$bin/bench-pump" written
	rm written
}

measure() { # NAME COMMAND...
	warm_memory
	time_as "$@"
	(($(stat -c %s written) >= PUMP_MIB << 20))
	rm written
}

cd "$work"
trap 'jobs -pr | xargs -r kill 2>/dev/null || true' EXIT
mkfifo "$PUMP_GATE"
start_broker
for ((run = 0; run < runs; run++)); do
	measure direct-write "$bin/bench-pump" written
	measure through-sinkd "$bin/sinkctl" record -q -N --fail-on-gap -o written -- cat "$PUMP_GATE"
done
