# shellcheck shell=bash
# sinks, leases, monitor and doctor.

scenario sinkctl_lists_holders_and_waiters topology=shared kernel=7.3
sinkctl_lists_holders_and_waiters() {
	local name='a "b" %s é' id monitor target
	spawn carol sinkctl monitor --json >events
	monitor=$!
	wait_for grep -q sink-added events

	spawn alice alpha --wait go 1000
	target=$!
	await_gate go
	id=$(as alice sinkctl acquire --name "$name" -p $target)
	[[ $id =~ ^[0-9]+$ ]] || fail "acquire printed '$id'"
	spawn bob sinkctl record --wait -o bob.data -- beta 10 2>log
	local waiter=$!
	wait_for grep -q 'position 1' log

	expect_status 0 as carol sinkctl sinks
	expect_stdout '^tmc_etr0 \(etr, CPUs 0-3\): leased' "held by lease $id \"$name\" of alice: running" \
		'awaited by .* of bob: queued \(position 1\)' '\(CPU 3\)' 'exact takes one of these CPUs'
	expect_status 0 as alice sinkctl leases
	expect_stdout "^$id +$name +alice +running .* process $target "
	as bob sinkctl leases --json | jq -e --arg name "$name" '.[0] | .name == $name and .details == null'

	open_gate go
	expect_exit 0 $waiter
	as alice sinkctl attach "$name"
	expect_calls perf.data alpha 1000
	expect_status 65 as alice sinkctl attach "$name" --now -o now.data
	expect_stderr 'no trace was captured: --now skips'
	as alice sinkctl discard "$id"
	expect_status 64 as alice sinkctl attach "$name"

	wait_for jq -es "any(.event == \"lease-removed\" and .lease.id == $id)" events
	kill -INT $monitor
	expect_exit 0 $monitor
	expect_equal "$(jq -r "select(.lease.id == $id).lease.state" events | uniq | tail -n 2 | xargs)" "running ended"
}

scenario sinkctl_doctor_names_the_fix topology=shared kernel=7.3
sinkctl_doctor_names_the_fix() {
	expect_status 0 as alice sinkctl doctor
	expect_stdout '^ok +permission' '^ok +cpus' '^note +system' '^ok +firmware' '^ok +trace .* reached tmc_etr0, from CPUs 0-3$'
	expect_no_match stdout selinux
	expect_status 0 unshare --mount sh -c \
		'mount -t tmpfs none /sys/fs && mkdir /sys/fs/selinux && echo 1 >/sys/fs/selinux/enforce && sinkctl doctor'
	expect_stdout '^note +selinux +SELinux is enforcing'
	expect_status 77 as carol sinkctl doctor
	expect_stdout '^problem +permission .*sinkd'

	set_file /sys/bus/coresight/devices/tmc_etr0/enable_sink 1
	expect_status 0 as alice sinkctl doctor --json
	jq -e '.ok and any(.checks[]; .check == "sinks" and .status == "warning")' stdout

	systemctl stop sinkd
	defer systemctl unmask --runtime sinkd
	systemctl mask --runtime sinkd
	expect_status 69 as alice sinkctl doctor
	expect_stdout '^problem +daemon' 'systemctl start sinkd'
}

scenario sinkctl_doctor_traces_on_every_sink topology=clusters,server kernel=6.12
sinkctl_doctor_traces_on_every_sink() {
	local last=$(($(nproc) - 1)) sinks='tmc_etf0, tmc_etf1, tmc_etr0' cpu
	((last == 3)) || sinks='trbe0, trbe1, trbe2, trbe3 and 4 more'
	expect_status 0 as alice taskset -c 0 sinkctl doctor
	expect_stdout "^ok +trace .* reached $sinks, from CPUs 0-$last$"

	# It does not make even a background lease step aside.
	sinkctl acquire -a --priority background --name busy
	expect_status 0 as alice sinkctl doctor
	expect_stdout '^note +trace +did not test'
	sinkctl leases --json | jq -e '.[] | select(.name == "busy") | .details.gap_counts.yielded == null'
	sinkctl discard busy

	forbid_tracer 1
	as alice taskset -c 0 sinkctl doctor >stdout
	expect_stdout '^warning +firmware +the firmware forbids trace on CPU 1,' "^ok +trace .* from CPUs 0,2-$last$"
	for cpu in 0 $(seq 2 $last); do
		forbid_tracer "$cpu"
	done
	expect_status 69 as alice sinkctl doctor
	expect_stdout "^problem +firmware .* CPUs 0-$last,"
	expect_no_match stdout '^ok +trace'
}

scenario sinkctl_doctor_without_coresight topology=none kernel=6.12
sinkctl_doctor_without_coresight() {
	expect_status 69 as alice sinkctl doctor
	expect_stdout '^problem +driver' '^ok +daemon' '^problem +sinks' 'fix: .*modprobe'
	expect_equal "$(sinkctl sinks --json)" '[]'
}
