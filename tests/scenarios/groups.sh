# shellcheck shell=bash
# Targets of many processes: units, cgroups, and processes with their children.

# A master with two workers, which makes a third once a line comes on NAME.more.
write_master() {
	cat >master <<-'MASTER'
		#!/bin/sh
		echo $$ >"$1.pid"
		$2 alpha --wait "$1.a" 1000 &
		$2 in-library --wait "$1.b" 2000 &
		read -r _ <"$1.more"
		$2 beta --wait "$1.c" 3000 &
		wait
		: >"$1.done"
		read -r _ <"$1.more"
	MASTER
	chmod 755 master
}

# Each unit is pinned to one CPU, for the sake of a shared sink.
start_unit() { # NAME USER COMMAND...
	defer systemctl stop "$1.service"
	systemd-run -q --collect --unit "$1" --uid "$2" -p CPUAffinity=1 -p "WorkingDirectory=$WORK" -E PATH="$PATH" "${@:3}"
}

start_master() { # NAME USER [COMMAND-PREFIX-FOR-WORKERS]
	mkfifo -m 666 "$1.more"
	start_unit "$1" "$2" "$WORK/master" "$1" "${3:-}"
	await_gate "$1.a"
	await_gate "$1.b"
}

make_cgroup() { # PATH
	mkdir "$1"
	defer rmdir "$1"
	defer sh -c "echo 1 >$1/cgroup.kill; until grep -q 'populated 0' $1/cgroup.events; do sleep 0.1; done"
}

has_gap() { # LEASE CAUSE
	busctl call io.sinkd1 "/io/sinkd1/lease/$(lease_field "$1" id)" io.sinkd1.Lease GetDetails | grep -q "\"$2\""
}

# Leave is answered after a drain, and the worker looks for new members before each.
look_for_members() { # LEASE
	busctl call io.sinkd1 "/io/sinkd1/lease/$(lease_field "$1" id)" io.sinkd1.Lease Leave
}

collect() { # USER LEASE
	as "$1" sinkctl release "$2"
	as "$1" sinkctl attach "$2" -o "$2.data" --summary "$2.json"
}

# The raw packets are checked, since perf would drop the branches of a thread whose mappings it lacks.
holds_none_of() { # TID...
	local id tid
	perf report -f -D >dumped
	grep -oE '\b(VMID|CID)=0x[0-9a-fA-F]+' dumped | sort -u >threads
	while IFS='=' read -r _ id; do
		for tid; do
			((id != tid)) || fail "thread $tid is in the trace"
		done
	done <threads
}

expect_every_worker() { # FILE
	expect_calls "$1" alpha 1000
	expect_calls "$1" in_library 2000
	expect_calls "$1" beta 3000
}

trace_every_worker() { # USER NAME TARGET-OPTION...
	as "$1" sinkctl acquire --name "$2" "${@:3}"
	echo >"$2.more"
	open_gate "$2.a"
	open_gate "$2.b"
	open_gate "$2.c"
	wait_for test -e "$2.done"
	collect "$1" "$2"
	expect_complete "$2.json"
	expect_every_worker "$2.data"
	on_host "$2.data" holds_none_of "$neighbour"
}

every_worker_for() { # USER
	write_master
	local name neighbour
	start_unit neighbour alice alpha --rounds 100000 --pause 100000 100
	neighbour=$(systemctl show --value -p MainPID neighbour)
	for name in by-unit by-cgroup by-parent; do
		start_master $name alice
	done
	trace_every_worker "$1" by-unit --unit by-unit
	trace_every_worker "$1" by-cgroup -G /sys/fs/cgroup/system.slice/by-cgroup.service
	trace_every_worker "$1" by-parent -p "$(<by-parent.pid)" --children
}

scenario every_worker_for_its_user topology=shared,server kernel=6.12 timeout=240
every_worker_for_its_user() {
	every_worker_for alice
}

scenario every_worker_for_root topology=shared,server kernel=7.3 timeout=240
every_worker_for_root() {
	every_worker_for root
}

# The slice holds a service and a scope, so its workers are in cgroups below it.
scenario a_slice_and_a_scope kernel=6.12 timeout=240
a_slice_and_a_scope() {
	start_unit inner alice --slice outer.slice alpha --wait a --linger a-done 1000
	defer systemctl stop job.scope
	spawn root systemd-run -q --collect --scope --unit job --slice outer.slice --uid alice \
		taskset -c 1 sh -c 'beta --wait b --linger b-done 2000; beta --wait c --linger c-done 500'
	await_gate a
	await_gate b
	local inner
	inner=$(systemctl show --value -p MainPID inner)

	as alice sinkctl acquire --name slice --unit outer.slice
	open_gate a
	open_gate b
	await_gate a-done
	await_gate b-done
	collect alice slice
	expect_complete slice.json
	expect_calls slice.data alpha 1000
	expect_calls slice.data beta 2000

	as alice sinkctl acquire --name scope --unit job.scope
	open_gate a-done
	open_gate b-done
	open_gate c
	await_gate c-done
	collect alice scope
	expect_complete scope.json
	expect_calls scope.data beta 500
	on_host scope.data holds_none_of "$inner"
}

scenario a_root_master_is_left_out kernel=7.3 timeout=240
a_root_master_is_left_out() {
	write_master
	start_master web root 'setpriv --reuid alice --regid alice --init-groups'
	expect_status 77 as bob sinkctl acquire --unit web
	expect_stderr 'none of the target.s processes is yours'

	as alice sinkctl acquire --name web -p "$(<web.pid)" --children
	echo >web.more
	await_gate web.c
	look_for_members web # the third worker has inherited nothing
	open_gate web.a
	open_gate web.b
	open_gate web.c
	wait_for test -e web.done
	collect alice web
	expect_gap web.json left-out "process $(<web.pid) .master. runs as another user"
	expect_gap web.json late-task
	expect_every_worker web.data
	on_host web.data holds_none_of "$(<web.pid)"
}

scenario processes_come_and_go kernel=6.12 timeout=240
processes_come_and_go() {
	local group=/sys/fs/cgroup/comings stranger newcomer leaver secretive
	make_cgroup $group
	spawn alice taskset -c 1 in-library --wait leaver 4000
	leaver=$!
	spawn alice taskset -c 1 turns-private --wait open --linger private 5000
	secretive=$!
	spawn bob taskset -c 1 beta --wait stranger --linger stranger-done 2000
	stranger=$!
	spawn alice taskset -c 1 alpha --wait newcomer --linger newcomer-done 1000
	newcomer=$!
	for gate in leaver open stranger newcomer; do
		await_gate $gate
	done
	echo $leaver >$group/cgroup.procs
	echo $secretive >$group/cgroup.procs
	as alice sinkctl acquire --name comings -G $group

	echo $stranger >$group/cgroup.procs
	echo $newcomer >$group/cgroup.procs
	wait_for has_gap comings late-task
	open_gate stranger
	await_gate stranger-done
	open_gate newcomer
	await_gate newcomer-done
	open_gate open
	await_gate private

	echo $leaver >"/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cgroup.procs"
	wait_for has_gap comings retargeted
	wait_for lease_is comings running
	open_gate leaver
	expect_exit 0 $leaver

	open_gate private
	wait_for has_gap comings withheld
	wait_for lease_is comings running
	collect alice comings
	expect_gap comings.json left-out "process $stranger .beta. runs as another user"
	expect_gap comings.json retargeted "process $leaver left"
	expect_gap comings.json withheld "process $secretive is not dumpable"
	expect_calls comings.data alpha 1000
	expect_calls comings.data in_the_open 5000
	expect_branches comings.data '(call_)?(beta|in_library|in_private)' 0
	on_host comings.data holds_none_of $stranger
}

scenario a_unit_is_followed_through_reload_and_restart kernel=7.3 timeout=240
a_unit_is_followed_through_reload_and_restart() {
	start_unit web alice -p 'ExecReload=true' alpha --wait go --linger end 1000
	await_gate go
	as alice sinkctl acquire --name web --unit web
	systemctl reload web.service
	open_gate go
	await_gate end
	rm end
	systemctl restart web.service
	await_gate go
	look_for_members web
	open_gate go
	open_gate end

	as alice sinkctl attach web -o web.data --summary web.json
	expect_summary web.json reason target-exited
	expect_gap web.json late-task
	expect_calls web.data alpha 2000
}

scenario a_kept_snapshot_names_who_is_missing kernel=6.12
a_kept_snapshot_names_who_is_missing() {
	local group=/sys/fs/cgroup/mixed doomed
	make_cgroup $group
	spawn bob beta --wait stranger 1
	echo $! >$group/cgroup.procs
	spawn alice taskset -c 1 alpha --wait go --linger end 1000
	doomed=$!
	echo $doomed >$group/cgroup.procs
	await_gate stranger
	await_gate go
	as alice sinkctl acquire --name mixed -G $group --trigger crash
	open_gate go
	await_gate end
	kill -ABRT $doomed
	wait_for as alice sinkctl snapshot mixed --kept --summary summary
	expect_summary summary 'snapshots[0].completeness' gaps
	expect_calls perf.data.1 alpha 1000
}

scenario newcomers_that_other_leases_trace_are_left_out topology=server kernel=7.3
newcomers_that_other_leases_trace_are_left_out() {
	local group=/sys/fs/cgroup/crowded parent child pinned
	make_cgroup $group
	spawn alice sh -c 'alpha --wait child --linger child-done 1000 & echo $! >child.pid; wait'
	parent=$!
	spawn alice taskset -c 3 beta --wait pinned --linger pinned-done 2000
	pinned=$!
	await_gate child
	await_gate pinned
	child=$(<child.pid)
	echo $parent >$group/cgroup.procs
	as alice sinkctl acquire --name of-child -p "$child"
	as alice sinkctl acquire --name of-pinned -p $pinned -C 3
	as alice sinkctl acquire --name crowded -G $group

	echo "$child" >$group/cgroup.procs
	echo $pinned >$group/cgroup.procs
	look_for_members crowded
	as alice sinkctl release of-child
	as alice sinkctl release of-pinned
	look_for_members crowded
	open_gate child
	open_gate pinned
	await_gate child-done
	await_gate pinned-done
	collect alice crowded
	expect_gap crowded.json left-out "process $child .alpha. is traced by someone else"
	expect_gap crowded.json left-out "process $pinned .beta. is traced by someone else"
	expect_calls crowded.data alpha 1000
	expect_calls crowded.data beta 2000
}

scenario an_admins_group_has_setuid_programs_but_not_sinkd topology=shared kernel=6.12
an_admins_group_has_setuid_programs_but_not_sinkd() {
	install -m 4755 -o bob "$(command -v beta)" setuid-beta
	chmod 777 .
	spawn alice sh -c 'alpha --wait first 1000; exec ./setuid-beta --wait second --linger end 2000'
	local target=$!
	await_gate first
	systemctl start sinkd
	sinkctl acquire --name both -p "$target,$(sinkd_pid)" --children --drain exact
	open_gate first
	await_gate second
	look_for_members both
	open_gate second
	await_gate end
	collect root both
	expect_gap both.json left-out "process $(sinkd_pid) .sinkd. is part of sinkd"
	expect_gap both.json privileged-exec
	expect_calls both.data alpha 1000
	expect_calls both.data beta 2000
}
