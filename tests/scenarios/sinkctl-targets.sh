# shellcheck shell=bash
# The ways to name a target of several processes.

# traces TARGET-REGEX OPTION...: as `sinkctl leases` shows the lease that these options make
traces() {
	expect_status 0 as alice sinkctl acquire --name named --no-start "${@:2}"
	as alice sinkctl leases >listing
	expect_match listing " named .* $1 "
	as alice sinkctl discard named
}

scenario sinkctl_names_units_cgroups_and_processes kernel=6.12
sinkctl_names_units_cgroups_and_processes() {
	need_board
	local master worker
	defer systemctl daemon-reload
	put_file /run/systemd/system/shop.service <<-END
		[Service]
		User=alice
		CPUAffinity=1
		BindReadOnlyPaths=$(type -P beta):$(type -P with-jit)
		ExecStart=sh -c 'with-jit --wait $WORK/work 1000 & exec alpha --wait $WORK/never 0'
	END
	defer rm /run/systemd/system/store.service
	ln -s shop.service /run/systemd/system/store.service
	systemctl daemon-reload
	defer systemctl stop shop
	systemctl start shop
	await_gate work
	await_gate never
	master=$(pgrep -x alpha) worker=$(pgrep -x with-jit)

	traces 'unit shop.service' --unit store
	traces 'cgroup /system.slice/shop.service' -G system.slice/shop.service -a
	traces 'cgroup /system.slice/shop.service' -G /sys/fs/cgroup/system.slice/shop.service
	traces "process $master and children" -p "$master" --children
	expect_no_match stderr 'left out'
	traces "process $master and 1 more" -p "$master,$worker"
	expect_no_match stderr 'left out'
	traces "process $master" -p "$master"
	expect_stderr "process $master already has 1 child, which is left out; --children"

	# Only in the unit's own root is that file the program with the function beta.
	as alice sinkctl record --unit shop --filter "filter call_beta @ $(type -P with-jit)" -- \
		sh -c "echo >work; while [ \"\$(ps -o state= $worker)\" != Z ]; do sleep 0.2; done"
	expect_branches perf.data call_beta 1999..2003

	# The board has no PAM configuration, which is what would set this variable.
	export XDG_RUNTIME_DIR=/run/user/1000
	put_file /run/systemd/system/user@.service.d/no-pam.conf <<<$'[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i'
	systemctl daemon-reload
	defer systemctl stop user@1000 user-runtime-dir@1000 systemd-logind
	systemctl start user@1000
	as alice systemd-run --user --unit own sleep infinity
	traces 'unit own.service' --user --unit own
	expect_status 64 as alice sinkctl acquire --unit own
}
