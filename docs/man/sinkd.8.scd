sinkd(8)

# NAME

sinkd - a broker for Arm CoreSight trace sinks

# SYNOPSIS

*systemctl start sinkd*++
*sinkd* [*--config* _FILE_] [*--sysfs* _DIR_]++
*sinkd --check-config* _FILE_

# DESCRIPTION

*sinkd* leases CoreSight sinks to users over the system bus, as _io.sinkd1_. It
checks who may trace what, queues requests that conflict, captures each lease in
a worker process of its own, and streams the trace to *sinkctl*(1) or libsinkd.
It never runs a client's command, opens a client's path or decodes trace.

The bus starts it on first use. It runs as the user _sinkd-daemon_, in the
initial PID namespace. On a machine without CoreSight it starts, and lists no
sinks.

To let a user trace their own processes:

	usermod -aG sinkd alice

# OPTIONS

*--config* _FILE_
	Reads _FILE_, which must exist, instead of _/etc/sinkd/sinkd.json_.

*--check-config* _FILE_
	Validates _FILE_, prints every value that it puts in force, and exits.

*--sysfs* _DIR_
	Looks for devices under _DIR_ instead of _/sys_.

*--version*, *-h*, *--help*
	Print the version or the options.

# PERMISSIONS

polkit decides these actions. Without polkitd, the group has the first two and
root has all four.

*io.sinkd1.trace-own*
	User-space trace of one's own processes. Granted to the group _sinkd_ and to
	active local logins. Refused while _fs.suid_dumpable_ is 1.

*io.sinkd1.trace-gapless*
	The drain modes *gapless*, which holds CPUs at real-time priority during a
	drain, and *exact*, which also keeps one CPU of each shared sink. On TRBEs it
	also lets *auto* hold a CPU whose ring is filling up. Granted to the group.

*io.sinkd1.trace-system*
	Tracing the kernel, whole CPUs and other users' processes, and reading other
	users' leases. Needs an administrator.

*io.sinkd1.manage*
	Revoking and controlling others' leases, high priority, and exemption from
	the limits of *sinkd.json*(5). Needs an administrator.

Anyone can see who holds which sink, under what name, since when and until when.
Targets and trace are for the lease's user and for administrators.

# SIGNALS

*SIGHUP*
	Reads the configuration again, as *systemctl reload sinkd* does. Leases carry
	on. If the file is bad, the old settings stay.

*SIGTERM*
	Drains every lease, ends it as _shutdown_, and exits, as *systemctl stop sinkd*
	does. All logs are lost. Traced programs keep running.

*SIGINT*
	The same, except that detached leases and their logs wait in systemd's fd store
	for the next run. *systemctl restart sinkd* sends this. They survive a crash
	too. Each is granted afresh, and the time between is a _restart_ gap. The store
	is emptied if the unit fails for good, as it does on a bad configuration.

# JOURNAL

Each grant, refusal and end of a lease is one entry, in which *SINKD_EVENT* is
_grant_, _refusal_ or _end_.

[[ All
:[ *SINKD_UID*
|  grant, end
:  *SINKD_LEASE*, *SINKD_NAME*, *SINKD_SINKS*, *SINKD_SCOPE*, *SINKD_TARGET*, *SINKD_CGROUP*, *SINKD_CPUS*, *SINKD_KERNEL*
|  end
:  *SINKD_REASON*, *SINKD_BYTES*, *SINKD_COMPLETENESS*, *SINKD_HELD_USEC*, *SINKD_WAITED_USEC*, *SINKD_TARGET_NAME*
|  refusal
:  *SINKD_METHOD*, *SINKD_ERROR*

A lease holds its sinks from each grant until its worker has gone, whether it is
tracing or stopped. For the rest of its life it waits. The target's name is that
of the unit, the cgroup, or the task as last seen; of several processes it is one
process's, and for whole CPUs it is _everything_.

*sinkctl usage* sums these times. To see what user 1000 has traced:

	journalctl SINKD_EVENT=grant SINKD_UID=1000

# SELINUX

Under SELinux the bus daemon may not receive a pipe from another domain, and it
disconnects the sender instead. So sinkd needs a policy module, whose source is in
_/usr/share/sinkd/selinux_. In a copy of that folder:

	make -f /usr/share/selinux/devel/Makefile sinkd.pp++
semodule -i sinkd.pp++
restorecon -R /usr/sbin/sinkd /usr/libexec/sinkd /etc/sinkd /var/lib/sinkd

The module lets unconfined users trace. Give a confined domain the interface
_sinkd_client_. It compiles against Debian's reference policy, but *it has not
run in enforcing mode*: begin with *semanage permissive -a sinkd_t*, and watch
the audit log.

# ENVIRONMENT

*SINKD_LOG_FOLDER*
	A folder on a tmpfs with *huge=within_size*, for the logs of attached leases.
	Trace passes through huge pages with about half the CPU time. The files have no
	names. If the folder is not set or cannot be used, or the machine's pages are
	larger than 4 KiB, logs are memfds.

# FILES

_/etc/sinkd/sinkd.json_
	The optional configuration.

_/run/sinkd/logs_
	The service's *SINKD_LOG_FOLDER*, mounted by *run-sinkd-logs.mount* if the kernel
	has huge pages. Mask that unit to do without them.

_/var/lib/sinkd/next-lease-id_
	Keeps lease ids from repeating across restarts.

# EXIT STATUS

0 after a shutdown or a valid *--check-config*, 64 for a bad option, 78 for a bad
configuration, and 1 for any other failure.

# SEE ALSO

*sinkctl*(1), *sinkd.json*(5), *polkit*(8), and _bus-api.md_ and _security.md_ in
sinkd's documentation.
