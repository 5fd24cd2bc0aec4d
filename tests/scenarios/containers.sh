# shellcheck shell=bash
# Tracing in and into containers that crun runs.

# Makes a bundle in ./box. Its /opt/app is alpha, which the host has at no such path. It shares $WORK and the bus.
make_container() { # UID COMMAND...
	local uid=$1
	shift
	mkdir -p box/rootfs/opt
	ln -sfn usr/bin box/rootfs/bin
	ln -sfn usr/lib box/rootfs/lib
	cp "$(type -P alpha)" box/rootfs/opt/app
	jq -n --arg work "$WORK" --arg home "$(home_of "$(id -un "$uid")")" --arg path "$PATH" --argjson uid "$uid" \
		--argjson group "$(getent group sinkd | cut -d : -f 3)" --args '
		def bind(path): {destination: path, source: path, type: "bind", options: ["rbind"]};
		{
			ociVersion: "1.0.0",
			root: {path: "rootfs"},
			process: {
				args: $ARGS.positional,
				cwd: $work,
				env: ["PATH=" + $path, "HOME=" + $home],
				user: {uid: $uid, gid: $uid, additionalGids: [$group]}
			},
			mounts: [
				{destination: "/proc", source: "proc", type: "proc"},
				{destination: "/dev", source: "tmpfs", type: "tmpfs", options: ["mode=755"]},
				bind("/usr"), bind("/run/dbus"), bind($work)
			],
			linux: {cgroupsPath: "/box", namespaces: [{type: ("mount", "pid", "ipc", "uts")}]}
		}' -- "$@" >box/config.json
}

run_container() {
	crun --cgroup-manager=cgroupfs run --bundle box --pid-file "$WORK/box/pid" box
}

scenario sinkctl_in_and_into_a_container kernel=7.3 timeout=60
sinkctl_in_and_into_a_container() {
	local runtime
	defer sh -c 'crun delete --force box 2>/dev/null || true'

	make_container 1000 sinkctl record -o inside.data -- /opt/app 1000
	expect_status 0 run_container
	expect_stderr 'PID namespace'
	expect_calls inside.data alpha 1000

	# From outside, the filter's path is still the container's.
	make_container 1000 /opt/app --wait go 3000
	run_container &
	runtime=$!
	await_gate go
	expect_status 0 as alice sinkctl record -o by-pid.data --filter 'filter * @ /opt/app' -p "$(<box/pid)" -- \
		sh -c ": >go; tail --pid $(<box/pid) -s 0.1 -f /dev/null"
	expect_exit 0 $runtime
	expect_calls by-pid.data alpha 3000
	expect_branches by-pid.data 'exit|_dl_.*' 0

	make_container 1000 /opt/app --wait go 2000
	run_container &
	runtime=$!
	await_gate go
	expect_status 0 sinkctl record -o by-cgroup.data -e cs_etm//u -G /sys/fs/cgroup/box -- \
		sh -c ": >go; tail --pid $(<box/pid) -s 0.1 -f /dev/null"
	expect_exit 0 $runtime
	expect_calls by-cgroup.data alpha 2000
}

scenario a_snapshot_outlives_its_container kernel=7.3 timeout=60
a_snapshot_outlives_its_container() {
	defer sh -c 'crun delete --force box 2>/dev/null || true'
	make_container 0 /opt/app --wait go 1000
	run_container &
	local runtime=$!
	await_gate go
	expect_status 0 sinkctl acquire --name boxed --flight 4M -p "$(<box/pid)"
	expect_no_match stderr warning
	open_gate go
	expect_exit 0 $runtime
	rm box/rootfs/opt/app
	wait_for lease_is boxed ended

	expect_status 0 sinkctl snapshot boxed
	expect_no_match stderr lacks
	expect_calls perf.data alpha 1000
}

has_captured() { # ID BYTES
	(($(lease_detail "$1" bytes) >= $2))
}

scenario a_crashed_worker_is_kept_while_its_service_runs_on kernel=7.3 timeout=90
a_crashed_worker_is_kept_while_its_service_runs_on() {
	local runtime follower main victim lease bytes
	defer sh -c 'crun delete --force box 2>/dev/null || true'
	make_container 0 taskset 1 sh -c '/opt/app --wait go 1; exec /opt/pool --linger stop --pause 50000 400'
	cp "$(type -P pool)" box/rootfs/opt/pool
	run_container >pids &
	runtime=$!
	await_gate go
	main=$(<box/pid)
	expect_status 0 sinkctl acquire --name boxed --flight 256K --trigger crash -G /sys/fs/cgroup/box

	# The service's program is not mapped yet, so only a follower can save it from going with the container.
	spawn root sinkctl snapshot boxed --kept --follow -o followed
	follower=$!
	open_gate go
	await_gate stop
	wait_for test -d "$HOME/.debug/opt/pool"
	kill $follower
	expect_exit 0 $follower

	# In a PID namespace, perf decodes everything with the first program's mappings, so that one must age out.
	lease=$(lease_field boxed id)
	wait_for has_captured "$lease" $((768 * 1024))

	victim=$(pgrep --newest --parent "$main")
	bytes=$(lease_detail "$lease" bytes)
	kill -USR1 "$victim"
	sleep 10
	wait_for has_captured "$lease" $((bytes + 1048576))
	open_gate stop
	expect_exit 0 $runtime
	rm -r box/rootfs/opt
	wait_for lease_is boxed ended

	expect_status 0 sinkctl snapshot boxed -o late.data
	expect_calls late.data last_call 0
	expect_status 0 sinkctl snapshot boxed --kept --summary summary
	expect_no_match stderr lacks
	expect_summary summary 'snapshots | length' 1 'snapshots[0].tid' "$victim" 'snapshots[0].signal' 11
	expect_calls perf.data.1 last_call 1
	expect_status 0 sinkctl report --last 10 perf.data.1
	expect_stdout "last steps of thread $victim " 'data-fault +last_call'
}
