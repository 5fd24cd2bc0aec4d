# shellcheck shell=bash
# The examples in docs/bus-api.md, exactly as installed, on each bus and with each authority.

run_bus_examples() {
	local manual
	manual=$(find /usr/share/doc/sinkd /usr/local/share/doc/sinkd -name bus-api.md 2>/dev/null | head -n 1) || true
	# shellcheck disable=SC2016 # these are Markdown's backquotes
	sed -n '/^```sh$/,/^```$/{/^```/!p}' "$manual" |
		sed 's|^# The program runs.*|echo >go; until [ -p done ]; do sleep 0.1; done|' >examples.sh

	spawn alice alpha --wait go --linger 'done' 10000
	local target=$!
	await_gate go
	expect_status 0 as alice env pid=$target bash -euo pipefail examples.sh
	expect_stdout 'sink/(tmc_5fetr0|trbe0)' '^s "running"' '^s "released"' '"completeness" s "complete"'
	expect_calls perf.data alpha 10000
	expect_equal "$(sinkctl leases --json | jq length)" 0 "the number of leases left"

	spawn carol sleep infinity
	expect_status 1 as carol env pid=$! bash -euo pipefail examples.sh
	expect_stderr 'Access denied'
}

scenario busctl_on_dbus_daemon kernel=6.12
busctl_on_dbus_daemon() {
	run_bus_examples
}

scenario busctl_on_dbus_daemon_with_polkit kernel=6.12
busctl_on_dbus_daemon_with_polkit() {
	use_polkit
	run_bus_examples
	systemctl is-active polkit
}

scenario busctl_on_dbus_broker kernel=7.3
busctl_on_dbus_broker() {
	use_bus broker
	run_bus_examples
}

scenario busctl_on_dbus_broker_with_polkit kernel=7.3
busctl_on_dbus_broker_with_polkit() {
	use_bus broker
	use_polkit
	run_bus_examples
	systemctl is-active polkit
}
