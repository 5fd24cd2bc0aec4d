# shellcheck shell=bash
# Nobody receives trace that they may not see.

# spawn_with_pid PID USER COMMAND...
spawn_with_pid() {
	echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
	spawn "${@:2}"
	expect_equal $! "$1" "the reused PID"
}

# The daemon is frozen over each death and reuse, so that it has no chance to notice in between.
scenario a_reused_target_pid kernel=6.12
a_reused_target_pid() {
	sinkctl acquire --name holder -e cs_etm//u -C 0 --no-start # a CPU-wide lease makes a task's wait, on any sink
	spawn alice alpha --wait never 1
	local target=$! daemon lease
	await_gate never
	lease=$(as alice busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 4 \
		pid u $target detach b true start b true wait-usec t 600000000 | grep -oP '\d+(?="$)')
	daemon=$(sinkd_pid)

	kill -STOP "$daemon"
	kill -KILL $target
	expect_exit 137 $target
	spawn_with_pid $target alice beta --wait go 10000
	await_gate go
	kill -CONT "$daemon"

	sinkctl release holder
	open_gate go
	wait_for lease_is "$lease" ended
	expect_equal "$(lease_field "$lease" reason)" target-exited "the reason"
	expect_equal "$(lease_detail "$lease" bytes)" 0 "the bytes traced"
}

scenario a_reused_owner_pid kernel=6.12
a_reused_owner_pid() {
	spawn alice sinkctl record --name hers -o alice.data -- alpha --linger go 10000
	local owner=$! daemon lease
	await_gate go
	lease=$(lease_field hers id) daemon=$(sinkd_pid)
	# A reader that never finishes keeps the lease in sight.
	mkfifo -m 666 stuck
	exec 3<>stuck
	spawn alice sinkctl attach "$lease" -o - >stuck
	wait_for has_readers "$lease" 2

	kill -STOP "$daemon"
	kill -KILL $owner
	expect_exit 137 $owner
	spawn_with_pid $owner bob sinkctl attach "$lease" -o bob.data
	kill -CONT "$daemon"

	not wait $owner
	[[ ! -e bob.data ]] || fail "bob got a recording"
	wait_for journalctl -q SINKD_LEASE="$lease" SINKD_REASON=owner-exited --grep .
}

scenario a_setuid_exec_ends_the_trace
a_setuid_exec_ends_the_trace() {
	install -m 4755 -o bob "$(command -v beta)" setuid-beta
	spawn alice sinkctl record --name hers --summary summary.json -- \
		sh -c 'alpha --linger first 3000; exec ./setuid-beta --linger go 10000'
	local recorder=$!
	open_gate first
	await_gate go
	expect_equal "$(stat -c %U go)" bob "who the program ran as"
	wait_for lease_is hers ended
	open_gate go

	expect_exit 76 $recorder
	expect_summary summary.json reason access-lost completeness gaps
	expect_branches perf.data '(call_)?beta' 0
	not grep -q setuid-beta.*r-x perf.data
}

scenario a_target_turns_private topology=shared,server kernel=6.12
a_target_turns_private() {
	spawn alice turns-private --wait go --linger private 5000
	local target=$! lease
	await_gate go
	lease=$(as alice sinkctl acquire -p $target)
	open_gate go
	await_gate private
	as alice sinkctl snapshot "$lease" -o before.data
	open_gate private

	wait_for lease_is "$lease" ended
	expect_status 76 as alice sinkctl attach "$lease" --summary summary.json
	expect_summary summary.json reason access-lost 'gap_counts.withheld' 1
	expect_calls perf.data in_the_open 5000
	expect_branches perf.data '(call_)?in_private' 0
	expect_status 77 as alice sinkctl record -p $target
	expect_stderr 'not dumpable'
}

scenario what_needs_an_admin kernel=6.12
what_needs_an_admin() {
	expect_status 77 as alice sinkctl record -a -- true
	expect_stderr io.sinkd1.trace-system
	expect_status 77 as alice sinkctl record -e cs_etm//k -- true
	expect_status 77 as alice sinkctl record --priority high -- true
	expect_stderr io.sinkd1.manage

	setpriv --reuid alice --regid alice --init-groups --inh-caps +net_raw --ambient-caps +net_raw \
		alpha --wait go 1 &
	await_gate go
	expect_status 77 as alice sinkctl record -p $!
	expect_stderr capabilities

	set_file /proc/sys/fs/suid_dumpable 1
	expect_status 77 as alice sinkctl record -- touch ran
	expect_stderr suid_dumpable
	[[ ! -e ran ]] || fail "the command ran"
}

scenario callers_in_namespaces topology=shared,server kernel=6.12
callers_in_namespaces() {
	local sandbox=(unshare --map-root-user --pid --fork --mount-proc)
	as alice unshare --map-root-user sinkctl record -o user.data -- alpha 10000
	expect_calls user.data alpha 10000
	as alice "${sandbox[@]}" sinkctl record -o pid.data -- alpha 10000 2>log
	expect_match log 'PID namespace'
	expect_calls pid.data alpha 10000

	# Being root in there is worth nothing, and a number from in there is not taken for one of ours.
	expect_status 77 as alice "${sandbox[@]}" sinkctl record -a -- true
	expect_status 1 as alice "${sandbox[@]}" env SYSTEMD_LOG_TARGET=console \
		busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 1 pid u 1
	expect_stderr pidfd

	# As with ptrace, she can look into her sandbox but not out of it.
	spawn alice alpha --wait outside 1
	await_gate outside
	expect_status 77 as alice unshare --map-root-user sinkctl record -p $!
	expect_stderr 'user namespace'
	spawn alice unshare --map-root-user alpha --wait inside 1
	await_gate inside
	as alice sinkctl acquire -p $!
}

hides_input() { # TERMINAL
	[[ $(stty -a -F "$1") == *'-echo '* ]]
}

# On a terminal outside any login session, as under an ssh server without PAM.
a_password_lets_alice_trace_the_kernel() {
	local helper=/usr/lib/polkit-1/polkit-agent-helper-1
	defer chmod u-s $helper
	chmod u+s $helper
	put_file /etc/pam.d/other </dev/null # the board lacks the files that it includes
	put_file /etc/pam.d/polkit-1 <<-'PAM'
		auth required pam_exec.so expose_authtok quiet /usr/bin/grep -qzx secret
		account required pam_permit.so
	PAM
	mkfifo keys
	systemd-run --pty --wait --quiet --same-dir --uid alice \
		sh -c 'tty >device; exec sinkctl record -N -e cs_etm//k -o kernel.data -- true' <>keys >screen &
	local terminal=$!
	wait_for grep -q Password: screen
	wait_for hides_input "$(<device)" # the agent drops what was typed before that
	echo secret >keys
	expect_exit 0 $terminal
	expect_match screen io.sinkd1.trace-system 'wrote .* to kernel.data'
}

scenario polkit_decides kernel=6.12 timeout=240
polkit_decides() {
	local rules=/etc/polkit-1/rules.d/10-scenario.rules
	put_file $rules <<-'RULES'
		polkit.addRule(function (action, subject) {
		    if (subject.user == "carol" && /trace-(own|system)/.test(action.id)) return polkit.Result.YES;
		});
		polkit.addAdminRule(function () { return ["unix-user:bob"]; });
	RULES
	use_polkit
	a_password_lets_alice_trace_the_kernel

	spawn alice alpha --wait go 10000
	local target=$! lease
	await_gate go
	expect_status 77 as bob sinkctl record -p $target
	expect_status 77 as carol sinkctl record --drain gapless -- true
	as carol sinkctl acquire --name holder -p $target

	# A queued lease is authorised again at its grant, when its connection is long gone.
	queue() {
		as "$1" busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 4 \
			pid u $target detach b true start b true wait-usec t 600000000 | grep -oP '\d+(?="$)'
	}
	local carols
	carols=$(queue carol) lease=$(queue alice)
	: >$rules
	wait_for not as carol busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Check 'a{sv}' 1 pid u $target
	as carol sinkctl release holder
	wait_for lease_is "$lease" running
	expect_equal "$(lease_field "$carols" reason)" access-lost "the end of carol's lease"

	open_gate go
	as alice sinkctl attach "$lease"
	expect_calls perf.data alpha 10000
}

journal_of() { # EVENT
	journalctl -q -o json _PID="$(sinkd_pid)" SINKD_EVENT="$1" --since "@$since"
}

scenario the_journal_tells_all kernel=6.12
the_journal_tells_all() {
	local since=$EPOCHREALTIME name='a "b" %s \n X=1'
	spawn alice taskset -c 0 sinkctl record --name "$name" -- alpha --wait go 100
	local recorder=$!
	await_gate go
	expect_status 75 sinkctl record -a -o root.data -- true
	expect_status 77 as carol sinkctl record -o carol.data -- true
	expect_status 1 as bob busctl call io.sinkd1 /io/sinkd1 io.sinkd1.Manager Acquire 'a{sv}' 1 \
		name s $'a\nPRIORITY=0\e[2J'
	not grep -q $'\e' stderr
	open_gate go
	expect_exit 0 $recorder
	journalctl --sync

	expect_equal "$(journal_of grant | jq -r '[.SINKD_UID, .SINKD_SINKS, .SINKD_NAME] | join(" ")')" \
		"1000 $(sink_of_cpu_0) $name" "the grants"
	expect_equal "$(journal_of end | jq -r '[.SINKD_REASON, .SINKD_COMPLETENESS] | join(" ")')" \
		"target-exited complete" "the ends"
	expect_equal "$(journal_of refusal | jq -r '.SINKD_UID + ":" + (.SINKD_ERROR | sub(".*\\."; ""))' | xargs)" \
		"0:Busy 1002:AccessDenied 1001:InvalidArgs" "the refusals"
}
