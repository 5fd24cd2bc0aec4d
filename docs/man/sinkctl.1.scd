sinkctl(1)

# NAME

sinkctl - record Arm CoreSight trace through sinkd

# SYNOPSIS

*sinkctl record* [_OPTIONS_] [_TARGET_] [[*--*] _COMMAND_...]++
*sinkctl acquire* [_OPTIONS_] _TARGET_++
*sinkctl attach*|*snapshot* [_OPTIONS_] _LEASE_++
*sinkctl convert* [_OPTIONS_] _FILE_|*-*++
*sinkctl report* [_OPTIONS_] [_FILE_|*-*]++
*sinkctl export* *--format* _FORMAT_ [_OPTIONS_] [_FILE_|*-*]++
*sinkctl start*|*stop*|*renew*|*release*|*discard*|*revoke* _LEASE_++
*sinkctl sinks*|*leases*|*monitor*|*doctor* [*--json*]++
*sinkctl usage* [*--since* _TIME_] [*--json*]++
*sinkctl* [_SUBCOMMAND_] *--help*++
*sinkctl --version*

# DESCRIPTION

*sinkctl* leases trace sinks from *sinkd*(8) and writes their trace as a
perf.data that *perf*(1) decodes. *sinkctl record* stands in for
*perf record -e cs_etm*, and spells options as perf does. PERF'S OTHER OPTIONS
says what becomes of the rest. Long options cannot be abbreviated.

A _LEASE_ is an id or a name. A name means your own live lease, else your newest
ended one, else another user's if only one user has that name. A _SIZE_ is a
number of bytes, or has a unit such as *16M*, in powers of 1024. A _TIME_ is a
number of seconds, or like *250ms*, *5min*, *1h30m* or *infinity*.

Messages go to standard error. Unprintable bytes in names and paths appear as
\\xNN, in JSON too.

# SUBCOMMANDS

*record*
	Traces _COMMAND_ from its first instruction, or a _TARGET_. Beside a target,
	_COMMAND_ only sets how long to record. The command does not start until
	tracing is live (with *-D*, until the lease is granted). If the lease ends first, sinkctl finishes the file, and
	waits for the command, which runs on. Beside *-p*, *-t*, *--unit* or *-G*
	the command gets SIGTERM instead, as it does from perf.

*acquire*
	Begins a session that belongs to your user and outlives sinkctl. Prints the
	lease's id once it is granted, or with *--json* the whole lease. It lasts
	for *--duration*, or the _detached-time_ of *sinkd.json*(5).

	When it starts a flight recorder on a task, it copies the binaries that the
	task has mapped to perf's build-id cache. A snapshot by the same user then
	decodes even after the task's container has gone. A binary that is mapped
	later must still exist when the snapshot is taken.

*attach*
	Saves what a session's log holds, then follows it until it ends or sinkctl
	is interrupted. It also collects the trace of a lease that has ended. Any
	number can read at once, and none affects the session.

*snapshot*
	Saves what a session's log holds now. The session carries on. With *--kept*,
	it saves what triggers have kept instead: see *TRIGGERS*.

*convert*
	Makes a perf.data from a stream, or from a perf.data that sinkctl could not
	finish, as after kill -9 or on a full disk. An input that was cut short
	converts up to its last whole chunk, with a warning. The output may be the
	input.

	A pipe cannot be read again. So from a pipe, the first SIGINT is ignored,
	which lets the recorder at its other end finish. After a failure, the trace
	so far is kept in a file that the message names.

*report*
	Decodes a perf.data or a stream, by default _perf.data_, and lists its
	threads and its functions: each one's calls, its own instructions, and its
	instructions with those of its callees. Warnings say what could not be
	decoded, and why. It needs no daemon, and runs on any machine.

*export*
	Decodes as *report* does, and writes the result for another tool.

*start*, *stop*
	Turn the tracing of an acquired session on and off. It keeps its sinks.
	*start* caches a flight recorder's binaries, as *acquire* does.

*renew*
	Starts a lease's time afresh, but never past a waiting user's claim.

*release*, *discard*
	End a lease of your own. After *release* its trace can still be collected.
	An administrator can also *discard* another user's.

*revoke*
	Ends anyone's lease. This is for administrators.

*sinks*
	Draws each sink with its holders, its waiters and the paths from up to 16
	CPUs. TRBEs in the same state share one entry. A sink that several CPUs
	share has a note on what *--drain exact* costs there.

*leases*
	Lists every lease. Targets and sizes are shown for your own, or to root. So
	are triggers, the snapshots that they have kept, and how many they have missed.

*usage*
	Sums, for each user and sink, the leases that have ended and how long they
	held the sink and waited for it. A lease counts in full for each of its
	sinks. It reads the end records of *sinkd*(8) in the system journal, so it
	needs no daemon, but root or a group such as _systemd-journal_.

	*--since* keeps the leases that ended at that time or later, each with all its
	time. It takes an age such as *7d* or *2h ago*, a local time such as
	*2026-01-31*, *2026-01-31 14:00* or *14:00*, *today*, *yesterday*, or *@* and
	seconds since the epoch.

*monitor*
	Prints the present sinks and leases, then each change, until interrupted.

*doctor*
	Checks the driver, whether the firmware allows trace, the daemon, the sinks
	and your permissions, and names the fix for what is missing. It mentions
	SELinux when that is enforcing. It then traces a tiny program from each CPU
	into each sink, 64 CPUs to a background lease, and leaves out the sinks that
	are busy. Exits with 69 or 77 if you cannot record.

# TARGETS

*-p*, *--pid* _PID_[,_PID_...]
	Up to 64 running processes with their threads, and the threads and children
	that they make from now on. sinkctl says so if that leaves children out.

*--children*
	With *-p*, also the descendants that exist already.

*-t*, *--tid* _TID_
	One thread.

*--unit* _UNIT_, *--user*
	Every process of a systemd service, scope or slice, present and future. It
	carries on across a reload or a restart, and ends once the unit has had no
	process for 10 s. A name without a suffix is a service's. With *--user*, the
	unit is one of your own service manager's.

*-G*, *--cgroup* _PATH_
	Every process in a cgroup or below it, as of a container, until none is left.
	_PATH_ starts at _/sys/fs/cgroup_, which it may spell out. *-a* beside it has
	no effect.

	With this, *--unit* and *--children*, a process that you may not trace is left
	out, and named as a gap.

*-a*, *--all-cpus*
	Everything that runs, on every CPU.

*-C*, *--cpu* _CPUS_
	Everything on these CPUs, given as in *0-3,6*. Beside *-p*, *-t*, *--unit*
	or *-G*, it traces that target only while it is on them.

*--per-thread*, *-i*, *--no-inherit*
	Does not follow new threads and children. Whole CPUs are traced regardless.

*--wait-children*
	When the target exits, goes on until the last of its traced children has.
	Without it, children that are still alive then are a gap.

# SESSION OPTIONS

These are for *record* and *acquire*.

*-e*, *--event* _EVENT_[,_EVENT_...]
	The trace is *cs_etm/*[*@*_SINK_][,_TERM_[=_VALUE_]...]*/*[*u*][*k*], and
	*cs_etm//u* by default. The terms, at most 32, are those in _format/_ and
	_events/_ of _/sys/bus/event_source/devices/cs_etm_. *u* is user space and
	*k* the kernel. With neither, it is both for those who may trace the kernel,
	and user space, with a notice, for others.

	*cpu-clock*, *page-faults* and *cycles* add samples to the same file, beside
	*cs_etm//u* if no trace is named. Each takes */period=*_N_*/* or
	*/freq=*_HZ_*/* (4000 by default), and without a modifier of its own it
	follows that of cs_etm.

	Events may be grouped, as in *{cs_etm//,cycles}:u*. The group's modifier is
	added to each member's. perf's *dummy* event is accepted and adds nothing.

*--all-user*, *--all-kernel*
	Replace the modifier of every event with *u*, or with *k*.

*-c*, *--count* _N_, *-F*, *--freq* _HZ_|*max*
	The period, or the frequency, of the sampling events that have neither.

*--filter* _FILTER_
	Traces only some code. There can be 8 filters, separated by commas or in
	several options, and the hardware may have room for fewer. Ranges do not mix
	with start and stop. A start holds only for the CPU that ran it, so pin the
	target: what it runs after moving to another CPU is left out, as a possible gap.

	*filter* _PLACE_ [*/* _SIZE_|_SYMBOL_] [*@* _FILE_]++
*filter \* @* _FILE_++
*start*|*stop* _PLACE_ [*@* _FILE_]

	A _PLACE_ is a symbol, or an offset in _FILE_. Without a file it is a kernel
	symbol or an address. A range covers its symbol, _SIZE_ bytes, or everything
	to the end of the second symbol. _SYMBOL_ *#*_N_ picks among namesakes by
	address, and _SYMBOL_ *#g* the global one. _FILE_ may hold blanks; quote it
	if a word in it is *filter*, *start* or *stop*. perf shows a branch that leaves a
	range, but not where it went.

	An absolute _FILE_ is the one that the target sees, as in its container. If
	the target has none at that path, it is the one that sinkctl sees.

	A stripped _FILE_'s symbols come from its debug file, which is found as gdb
	finds it: by _.gnu_debuglink_, or by build-id under _/usr/lib/debug_. No
	debuginfod server is asked. An ifunc, such as *memcpy*, only chooses another
	function, so name that one.

*--sink* _SINK_[,_SINK_...]
	Uses these sinks, and covers only the CPUs that reach them. Time on other
	CPUs is a gap.

*-m*, *--mmap-pages* [_PAGES_][,_SIZE_]
	The size of each CPU's trace buffer, in pages unless it has a unit. _PAGES_
	has no effect.

*--drain* *auto*|*gapless*|*exact*|*off*
	How the sink is emptied while the target runs. *auto*, the default, drains
	on an adaptive timer. *gapless* holds the traced CPUs during each drain, so
	the target is slower. It loses nothing while one task at a time runs on a
	sink; several can still hit the kernel's races, which is reported as a gap.
	*exact* prevents those races too. It takes one CPU of each shared sink for
	as long as the lease traces, and is the same as *gapless* on TRBEs and for
	CPU-wide trace. *off* leaves it to the kernel.

*--log-size* _SIZE_
	How much trace sinkd keeps for slow and late readers.

*--flight* _SIZE_
	Makes a flight recorder, which keeps the newest _SIZE_ of trace. Old trace
	goes a whole drain at a time, so *sinkctl snapshot* can save more than
	_SIZE_. With *record* and without *-S* or *--trigger*, it implies *-Se*.

*--trigger* _EVENT_
	Keeps a snapshot each time that _EVENT_ happens: see *TRIGGERS*.

*--wait*[=_TIME_]
	Queues for a busy sink, for at most _TIME_, and reports the position. The
	time also covers a background lease that steps aside before the command has
	started; without a _TIME_, sinkctl waits for that lease to resume.

*--priority* *background*|*normal*|*high*
	A background lease steps aside for a normal or high one, and resumes
	afterwards. A high one goes to the front of the queue, and needs an
	administrator.

	Background leases that queue with *--wait* take turns of 10 s, the
	_slice-time_ of *sinkd.json*(5). One with a *--duration* of up to a minute
	has all of that in one turn, and needs *--wait* only while the holder is in
	a turn that it has waited for, or is itself that short.

*--duration* _TIME_, *--max-size* _SIZE_
	End the lease this long after its grant, or after this much trace. *attach*
	takes them too, and then only stops reading. Trace is counted as it is
	drained, so the file can exceed _SIZE_.

*--name* _NAME_
	Names the lease: at most 64 bytes of printable UTF-8, not all digits. Other
	users can see it.

*--no-start*
	*acquire* only: holds the sinks, and traces after *sinkctl start*.

*--share*
	*record* only: if a session with the same target, inheritance, options and
	sinks is running, reads that from now on. Otherwise it begins its own. It
	does not go with *-D*, *--control*, *-S*, *--flight* or *--trigger*.

# STEERING A RECORDING

*-D*, *--delay* _MSEC_|*-1*|_FROM_*-*_TO_[,...]
	Starts tracing after a delay, only when told through *--control*, or during
	up to 16 ranges of milliseconds. A range from 0 includes the command's first
	instruction.

*--control* *fifo:*_CTL_[,_ACK_]|*fd:*_CTL_[,_ACK_]
	Reads the commands *enable*, *disable*, *snapshot*, *evlist*, *ping* and
	*stop* from _CTL_, one to a line. Each is answered on _ACK_ with perf's five
	bytes, "ack\\n\\0": *enable* once tracing is live, and *disable* once the sink
	is drained. *stop* ends the recording and sends the command SIGTERM.

*-S*[*e*][_SIZE_], *--snapshot*[=[*e*][_SIZE_]]
	Writes nothing until SIGUSR2 or the *snapshot* command, and then at most the
	newest _SIZE_ of trace: by default the size of *-m*, or 4M. With *e*, also at the
	end. All snapshots go into one file. What two have in common is written
	once, and trace that fell between two is a gap.

SIGINT, SIGTERM and SIGHUP drain the sink and finish the file. The command gets
SIGTERM, unless the signal was the terminal's Ctrl-C, which reaches it anyway.
Another signal, a second or more later, stops sinkctl from waiting any longer.
If it is waiting for the reader of a stream, it exits without a summary.

# TRIGGERS

*--trigger* may be given four times. It makes a flight recorder, of 4M unless
*--flight* gives up to 64M. When it fires, sinkd sets the recorder's trace aside
as a numbered snapshot, and carries on. Each trigger keeps one snapshot a second,
and eight may wait; the rest are counted as missed.

*crash*
	A task of the target gets a signal that dumps core, and does not handle it.

*call:*_SYMBOL_[*@*_FILE_]
	The function is entered. _SYMBOL_ and _FILE_ are as for *--filter*. Without
	_FILE_, it is in the command's program or in one of the target's. Except in
	that program, a call in the first milliseconds after the file is mapped can go
	unseen.

*slow:*_SYMBOL_[*@*_FILE_]*:*_TIME_
	A call of the function returns, having taken longer than _TIME_.

*record* saves snapshot _N_ at once, as _FILE_._N_, where _FILE_ is that of *-o*. It
writes _FILE_ itself only with *-S*. It is no failure if no trigger fires. After
*acquire*, snapshots wait in sinkd, *sinkctl leases* shows them, and
*sinkctl snapshot* takes these options:

*--kept*[=_N_]
	Saves each snapshot that waits as _FILE_._N_, and frees it in sinkd unless it is
	another user's. With _N_, it copies just that one to _FILE_, and frees nothing.

*--follow*
	With *--kept*: goes on saving them until the lease ends or sinkctl is
	interrupted. Meanwhile it caches the binaries that the target maps.

# OUTPUT OPTIONS

These are for *record*, *attach*, *snapshot* and *convert*.

*-o*, *--output* _FILE_
	The default is _perf.data_. It is created with mode 0600, and an existing
	file is kept as _FILE_.old. A refused request touches neither. An empty file
	of your own is filled in place if it is standard output, or if its folder is
	not writable.

	perf cannot decode CoreSight from a pipe, so *-*, a FIFO or a device gets
	sinkd's own stream, for *convert*. With *-*, the command's standard output
	goes to standard error.

*-N*, *--no-buildid-cache*
	Does not copy the traced binaries to perf's cache,
	_~/.debug_. Without the copies, a trace no longer decodes after a rebuild.

*-B*, *--no-buildid*
	Also leaves the table of build-ids out of the file.

*--kcore*
	Writes a directory, as perf does, with the recording in _data_ and a copy of
	the running kernel's code in _kcore_dir_. Give perf the directory, and it
	decodes kernel trace on any machine. It is for those who may read
	_/proc/kcore_. Not for *convert*, or for a stream. The kernel patches a few
	branches when events open, so the copy is made after the grant. With
	*--duration* it is made before, and perf may misread trace at those branches.

*--fail-on-gap*
	Exits with 65 unless the trace is *complete*. A possible gap counts.

*--summary* _FILE_
	Writes the outcome as JSON, also when the request is refused. *-* is standard
	output. Not for *convert*.

*--now*
	*attach* only: skips the trace captured so far.

*-q*, *--quiet*
	Prints only errors: no progress, summary or warning.

*-v*, *--verbose*
	Prints the lease, its buffers and the events that were opened. Given twice or
	more, it adds each event's attributes and each tracer's registers. Not for
	*convert*.

*--dry-run*
	*record* only: checks the syntax of the command line, and exits.

*--no-ask-password*
	On a terminal, sinkctl prompts for an administrator's password where polkit
	asks for one. This turns that off, in every subcommand that asks for or acts
	on a lease.

# DECODING OPTIONS

These are for *report* and *export*, which take *-q* too.

*--thread* _TID_
	Only this thread. If several had the id in turn, the first.

*--symfs* _DIR_
	Look for binaries and debug files below _DIR_ instead of _/_. perf's
	build-id cache is searched either way.

## report

*--tree*
	Show the call tree instead of the list.

*--percent-limit* _PERCENT_
	Leave out what has less than this share of all instructions, counting its
	callees.

*--last* _COUNT_
	Show the last _COUNT_ branches, system calls and gaps of the thread that ran
	last, up to 1000000, with their source lines, and then its stack. Interrupts
	and faults are shown only if the thread did not simply go on.

	In a snapshot that a trigger kept, it shows the trigger's thread, up to the
	moment that the trigger fired. Where the trace has no exact times, a *call*
	or *slow* trigger is taken to be the call that is nearest in time, with a
	warning. Any other *--thread* is shown to its end.

## export

*--format* _FORMAT_
	*flamegraph*: a self-contained HTML page, with zoom and search.++
*folded*: one line for each stack, with its instructions.++
*timeline*: Trace Event JSON, for Perfetto.++
*lcov*: line and function coverage, for *genhtml*(1).++
*autofdo*: for *llvm-profgen --unsymbolized-profile*.++
*bolt*: for *perf2bolt --pa*.

*-o*, *--output* _FILE_
	Write _FILE_, with mode 0600, instead of standard output. An older file is
	kept as _FILE_.old, and a failure replaces nothing.

*--binary* _FILE_
	Only the program or library with this file name. By default *lcov* covers
	all that ran and have line tables, and *autofdo* and *bolt* take the program
	that ran the most.

*--max-slices* _COUNT_
	Keep this many of the longest calls in a timeline. The default is 500000,
	and the most is 100000000.

# PERF'S OTHER OPTIONS

*record* accepts these, and they do nothing. They tune perf's own machinery, or
ask for what every recording has:

```
-P -r -s -T -z --affinity --aio --buildid-all --buildid-mmap --clang-opt
--clang-path --debuginfod --group --kernel-callchains --latency --mmap-flush
--no-bpf-event --no-buffering --no-buildid-mmap --no-switch-events
--num-thread-synthesize --off-cpu-thresh --proc-map-timeout --sample-cpu
--sample-identifier --switch-events --switch-max-files --synth
--tail-synthesize --threads --timestamp-boundary --user-callchains --vmlinux
```

These only shape samples. They are accepted beside trace alone, and refused
beside a sampling event:

```
-d -I -n -R -W --code-page-size --data-page-size --phys-data --running-time
--sample-mem-info --strict-freq --transaction --user-regs
```

The rest, such as *-g*, *-b* and *--switch-output*, would change the result. They
are refused with what to use instead.

# EXIT STATUS

*record* exits with its command's status (128 plus the number of a signal that
ended it) unless one of these applies. A command that sinkctl ended through
*stop*, or that only set the time and was interrupted, counts as 0.

*64*
	A bad option, or an unknown sink, term, CPU, target or lease.

*65*
	Nothing was captured, *--fail-on-gap* applies, or the input is not a
	recording. Also when none of it can be decoded, or it is damaged: *report*
	and *export* still give what came before the damage.

*69*
	There is no daemon or no CoreSight.

*70*
	Another failure, in sinkctl or sinkd.

*74*
	A file could not be read or written.

*75*
	The sink is busy, a limit is reached, or the lease ended before tracing
	began, as when it times out or is revoked in the queue. The command did not
	run.

*76*
	The recording was cut short, or the lease had ended already. The file holds
	what came before.

*77*
	Not permitted.

*126*, *127*
	The command could not be run, or was not found.

*128* + _N_
	Signal _N_ came before the recording began, or ended the wait for the
	command or for a stream's reader.

Reaching your own *--duration* or *--max-size*, a *release* or Ctrl-C does not
cut a recording short. Any other end does, and is a gap too. *convert* exits with
0 for such a recording, unless *--fail-on-gap* is given.

# JSON

Later versions may add keys and values. What is not known is null, and so is a
*name*, *reason* or *message* where there is none.

## --summary

*exit_status*, *command_ran*, *command_status*
	What sinkctl exits with, and what became of the command.

*reason*, *message*
	Why the lease ended: *released*, *target-exited*, *owner-exited*,
	*timed-out*, *expired*, *budget*, *revoked*, *access-lost*, *failed* or
	*shutdown*. It is *left* if the session goes on without this reader, and
	*cut-short* if the stream broke off. Otherwise it says what stood in the way:
	*usage*, *no-target*, *no-daemon*, *no-hardware*, *busy*, *limit*, *denied*,
	*io-error*, *exec-failed* or *interrupted*.

*lease*, *output*, *bytes*, *chunks*
	The lease's id, the file, and the trace in it.

*completeness*
	*complete*, *possible-gaps* or *gaps*.

*gaps*, *gap_counts*
	An array of the first 1000 gaps, each with *cause*, *possible*, *cpu*,
	*monotonic_nsec*, *duration_nsec*, *bytes* and *message*; and an object with
	the number of gaps for each cause.

*snapshots*, *missed*
	The kept snapshots that were saved, each with *number*, *kind*, *name*, *pid*,
	*tid*, *signal*, *time_usec*, *duration_usec*, *output*, *completeness* and
	*gap_counts*; and how many triggers were missed. If nothing else was saved,
	*output* above is null, and *bytes*, *chunks* and *completeness* cover them all.

## --json

*leases*
	An array of leases, with *id*, *name*, *uid*, *user*, *state*, *started*,
	*reason*, *position*, *priority*, *detached*, *sinks*, *since_usec*,
	*deadline_usec* and *details*. That has *scope*, *pid*, *pids*, *cgroup*,
	*unit*, *cpus*, *kernel*,
	*drain*, *aux_size*, *log_size*, *flight_size*, *bytes*, *chunks*, *readers*,
	*completeness*, *gap_counts*, *triggers* (their names), *snapshots*, *missed*
	and *message*, and is null for a lease that you
	may not look into. *position* is 0 unless the lease waits for another. Times
	are microseconds since the epoch. *acquire* prints one lease, without
	*details*.

	A snapshot has *number* and *bytes*, and its trigger's *kind*, *name*, *pid*,
	*tid*, *signal*, *time_usec* and *duration_usec*.

*sinks*
	An array of sinks, with *name*, *kind*, *cpus*, *state*, the ids of their
	*holders* and *waiters*, and *paths*, each a *cpu* and its *devices*.

*usage*
	An array with an object for each user and sink: *uid*, *user*, *sink*,
	*leases*, *held_usec* and *waited_usec*.

*monitor*
	One object to a line, with *time_usec*, *event*, and a *lease* (without
	details) or a *sink*. The events are *lease-added*, *lease-changed*,
	*lease-removed*, *sink-added*, *sink-changed*, *sink-removed*, *daemon-gone*
	and *daemon-back*.

*report*
	*bytes*, *instructions*, *completeness* and *timing* (*exact*, *estimated* or
	*none*). *threads*, each with *pid*, *tid*, *name* and *instructions*.
	*trigger*, with the keys of a snapshot in *leases* but *bytes*, or null.
	*problems*, each with *kind*, *binary*, *message*, *count* and *branches*.
	*functions*, each with *name*, *symbol*, *binary*, *calls*,
	*self_instructions* and *total_instructions*. With *--tree* there is also
	*tree*, whose nodes have those keys and *children*.

	With *--last*, these take the place of *functions*: *thread*; *ends_at*,
	which is *end*, *trigger* or *nearest-hit*; *last*, whose
	steps have *kind*, *time_nsec*, *from*, *to* and *problem*; *stack*, the
	innermost frame first; and *callers_unknown*. A location has *address* (a
	string), *function*, *binary*, *file* and *line*.

*doctor*
	*ok*, and *checks*, each with *check*, *status* (*ok*, *note*, *warning* or
	*problem*), *message* and *fix*.

# EXAMPLES

Trace one function of a program, and list its branches:

	sinkctl record --filter 'filter parse @ ./app' -- ./app++
perf script --itrace=b

Trace a service for a second, once the sink is free:

	sinkctl record --unit web --wait -- sleep 1

# SEE ALSO

*sinkd*(8), *sinkd.json*(5), *libsinkd-decode*(3), *perf-record*(1), *perf-script*(1), and
_recording.md_, _targets.md_, _decoding.md_ and _autofdo.md_ in sinkd's documentation.
