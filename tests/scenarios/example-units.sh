# shellcheck shell=bash
# The example systemd units, as installed.

install_unit() { # NAME: from standard input
	put_file "/run/systemd/system/$1"
}

install_examples() { # SERVICE [UNIT...]
	local name examples
	examples=$(dirname "$(type -P sinkctl)")/../share/doc/sinkd/examples/systemd
	defer systemctl daemon-reload
	for name; do
		install_unit "$name" <"$examples/$name"
	done
	# The checks look for root's build-id cache in the scenario's own home folder.
	install_unit "$1.d/home.conf" <<<$'[Service]\nEnvironment=HOME='"$(home_of root)"
}

install_service() { # ALPHA BETA: the arguments of a master and of its worker, which alice runs as example.service
	install_unit example.service <<-END
		[Service]
		Type=exec
		User=alice
		Restart=on-failure
		LimitCORE=0
		CPUAffinity=1
		ExecStart=sh -c '$(type -P beta) $2 & exec $(type -P alpha) $1'
	END
	defer systemctl stop example
}

flight_recorder_is_on() {
	systemctl is-active sinkd-flight@example &&
		sinkctl leases --json | jq -e 'any(.state == "running" and .details.cgroup == "/system.slice/example.service")'
}

has_saved_crashes() { # COUNT
	[[ $(journalctl -q -o cat -u sinkd-flight@example -I | grep -c 'wrote .* to crash-') == "$1" ]]
}

has_files() { # COUNT FOLDER
	local files=("$2"/*)
	((${#files[@]} == $1))
}

scenario example_flight_recorder_saves_a_failure kernel=7.3
example_flight_recorder_saves_a_failure() {
	local pid worker crashes=/var/lib/sinkd-flight/example saved=/var/lib/sinkd-flight/example.data
	defer rm -rf /var/lib/sinkd-flight
	install_examples sinkd-flight@.service
	install_service "--wait $WORK/go --linger $WORK/end 1000" "--wait $WORK/work --linger $WORK/worked 500"
	defer systemctl disable --runtime sinkd-flight@example
	systemctl enable --runtime sinkd-flight@example
	systemctl start example

	pid=$(systemctl show --value -p MainPID example)
	await_gate work
	wait_for flight_recorder_is_on
	open_gate work
	await_gate worked
	worker=$(pgrep -x beta)
	systemctl restart sinkd
	wait_for flight_recorder_is_on
	open_gate go
	await_gate end

	# A worker crashes while the service runs on. The oldest files make room for its snapshot.
	touch -d yesterday $crashes/old-{1..16}
	kill -ABRT "$worker"
	wait_for has_saved_crashes 1
	wait_for has_files 16 $crashes
	expect_equal "$(sinkctl report --json --last 1 $crashes/crash-*.1 | jq -c '[.thread, .trigger.signal, .ends_at]')" \
		"[$worker,6,\"trigger\"]"
	expect_calls $crashes/crash-*.1 beta 500
	systemctl is-active example

	kill -SEGV "$pid"

	# The service is restarted, and the recorder with it, once the snapshot is saved.
	await_gate go
	wait_for test -e $saved
	wait_for flight_recorder_is_on
	expect_calls $saved alpha 1000
	expect_calls $saved beta 500

	# A lease that an earlier run of the unit could not discard is saved, and does not keep it from starting.
	rm $saved
	systemctl stop sinkd-flight@example
	sinkctl acquire --name flight-example --unit example --flight 4M
	open_gate go
	await_gate end
	systemctl start sinkd-flight@example
	expect_calls $crashes/leftover-*.data alpha 1000

	systemctl stop example sinkd-flight@example
	not test -e $saved
	expect_equal "$(sinkctl leases --json)" '[]'
}

has_finished() { # UNIT
	[[ $(systemctl is-active "$1") != activating ]]
}

recorded_bytes() {
	lease_detail "$(lease_field flight-example id)" bytes
}

has_recorded_beyond() { # BYTES
	(($(recorded_bytes) > $1))
}

scenario example_timer_samples_beside_the_recorder topology=shared kernel=7.3
example_timer_samples_beside_the_recorder() {
	local samples=/var/lib/sinkd-autofdo/example
	defer rm -rf $samples /var/lib/sinkd-flight
	install_examples sinkd-autofdo@.service sinkd-autofdo@.timer
	install_examples sinkd-flight@.service
	install_service "--rounds 1000000 --pause 100000 1000" "--rounds 1000000 --pause 100000 500"
	install_unit sinkd-autofdo@example.timer.d/now.conf <<<$'[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms'
	defer systemctl stop sinkd-autofdo@example.timer sinkd-flight@example
	systemctl daemon-reload
	systemctl start example sinkd-flight@example
	systemctl start sinkd-autofdo@example.timer

	wait_for compgen -G "$samples/*.data"
	wait_for has_finished sinkd-autofdo@example
	expect_equal "$(systemctl show --value -p Result sinkd-autofdo@example)" success
	expect_calls $samples/*.data alpha 1000..
	expect_calls $samples/*.data beta 500..

	wait_for has_recorded_beyond $(($(recorded_bytes) + 100000))
	sinkctl snapshot flight-example -o flight.data
	expect_equal "$(sinkctl leases --json | jq '.[0].details.gap_counts.yielded')" 1 "the recorder's yields"
	expect_calls flight.data alpha 1000..
	expect_calls flight.data beta 500..

	# A sample that never gets the sink is a failure.
	sinkctl acquire --name holder --unit example
	defer systemctl reset-failed sinkd-autofdo@example
	sed -i 's/--wait=10min/--wait=100ms/' /run/systemd/system/sinkd-autofdo@.service
	systemctl daemon-reload
	not systemctl start sinkd-autofdo@example
	expect_equal "$(systemctl show --value -p Result -p ExecMainStatus sinkd-autofdo@example | sort | xargs)" "75 exit-code"
}
