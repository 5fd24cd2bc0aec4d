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

scenario example_flight_recorder_saves_a_failure kernel=7.3
example_flight_recorder_saves_a_failure() {
	local pid saved=/var/lib/sinkd-flight/example.data
	defer rm -f $saved $saved.old
	install_examples sinkd-flight@.service
	install_service "--wait $WORK/go --linger $WORK/end 1000" "--wait $WORK/work --linger $WORK/worked 500"
	defer systemctl disable --runtime sinkd-flight@example
	systemctl enable --runtime sinkd-flight@example
	systemctl start example

	pid=$(systemctl show --value -p MainPID example)
	await_gate work
	wait_for flight_recorder_is_on
	systemctl restart sinkd
	wait_for flight_recorder_is_on
	open_gate work
	await_gate worked
	open_gate go
	await_gate end
	kill -SEGV "$pid"

	# The service is restarted, and the recorder with it, once the snapshot is saved.
	await_gate go
	wait_for test -e $saved
	wait_for flight_recorder_is_on
	expect_calls $saved alpha 1000
	expect_calls $saved beta 500

	rm $saved
	systemctl stop example sinkd-flight@example
	not test -e $saved
	expect_equal "$(sinkctl leases --json)" '[]'
}

has_finished() { # UNIT
	[[ $(systemctl is-active "$1") != activating ]]
}

scenario example_timer_samples_a_service kernel=7.3
example_timer_samples_a_service() {
	local samples=/var/lib/sinkd-autofdo/example
	defer rm -rf $samples
	install_examples sinkd-autofdo@.service sinkd-autofdo@.timer
	install_service "--rounds 1000000 --pause 100000 1000" "--rounds 1000000 --pause 100000 500"
	install_unit sinkd-autofdo@example.timer.d/now.conf <<<$'[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms'
	defer systemctl stop sinkd-autofdo@example.timer
	systemctl daemon-reload
	systemctl start example sinkd-autofdo@example.timer

	wait_for compgen -G "$samples/*.data"
	wait_for has_finished sinkd-autofdo@example
	expect_equal "$(systemctl show --value -p Result sinkd-autofdo@example)" success
	expect_calls $samples/*.data alpha 1000..
	expect_calls $samples/*.data beta 500..
}
