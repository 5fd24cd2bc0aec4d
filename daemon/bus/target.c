/* SPDX-License-Identifier: MIT */
#include "target.h"

static int pin(const struct caller *caller, struct named_process process, struct task *ret,
	       struct failure *failure)
{
	if (process.pidfd < 0 && !caller_shares_pids(caller))
		return fail(failure, -EINVAL,
			    "a PID means something else in your PID namespace; pass a 'pidfd' instead");

	int r = process.pidfd >= 0 ? task_from_pidfd(process.pidfd, ret)
				   : task_from_tid((pid_t)process.pid, ret);
	if (r == -EBADF)
		return fail(failure, -EINVAL, "'pidfd' is not a pidfd; make one with pidfd_open()");
	if (r == -ESRCH && process.pidfd >= 0)
		return fail(failure, r, "the target has exited");
	if (r == -ESRCH)
		return fail(failure, r, "there is no process %u", process.pid);
	return r < 0 ? fail(failure, -EIO, "cannot inspect the target: %s", strerror(-r)) : 0;
}

static int pin_processes(struct named_target *target, const struct caller *caller,
			 const struct acquire_options *options, bool as_group, struct failure *failure)
{
	for (size_t i = 0; i < options->n_processes; i++) {
		_cleanup_(task_done) struct task other = TASK_NONE;
		struct task *task = i == 0 ? &target->first : &other;

		int r = pin(caller, options->processes[i], task, failure);
		if (r < 0)
			return r;
		if (as_group && task->id.tid != task->pid)
			return fail(failure, -EINVAL, "%d is a thread of process %d; name the process",
				    task->id.tid, task->pid);
		target->processes[target->n_processes++] = task->id;
	}
	return 0;
}

static int find_cgroup(struct named_target *target, const struct caller *caller, const char *sysfs_root,
		       const struct acquire_options *options, struct failure *failure)
{
	_cleanup_close_ int root_fd = cgroup_open_root(sysfs_root);
	const char *unit = options->unit ?: options->user_unit;
	char manager[CGROUP_PATH_MAX] = "/";

	if (root_fd < 0)
		return fail(failure, -EOPNOTSUPP,
			    "this machine does not use cgroup version 2; name the processes instead");
	if (options->user_unit)
		(void)snprintf(manager, sizeof(manager), "/user.slice/user-%1$u.slice/user@%1$u.service",
			       caller_uid(caller));

	int r = unit ? cgroup_find_unit(root_fd, manager, unit, target->cgroup)
		     : cgroup_find_by_fd(root_fd, options->cgroup_fd, target->cgroup);
	if (r == -EINVAL)
		return fail(failure, r, "that is not a cgroup; name a directory under /sys/fs/cgroup");
	if (r == -E2BIG)
		return fail(
			failure, -EOPNOTSUPP,
			"sinkd looks through %d cgroups, with paths of up to %d bytes, and that one is not among them; "
			"name its processes instead",
			CGROUP_WALK_MAX, CGROUP_PATH_MAX - 1);
	if (r < 0 && unit)
		return fail(failure, -ESRCH,
			    "no unit '%.255s' is running; 'systemctl%s list-units' shows those that are",
			    unit, options->user_unit ? " --user" : "");
	return r < 0 ? fail(failure, -ESRCH,
			    "that cgroup has been removed, or sinkd may not read those above it")
		     : 0;
}

int named_target_find(struct named_target *target, const struct caller *caller, const char *sysfs_root,
		      struct acquire_options *options, struct failure *failure)
{
	struct request *request = &options->request;
	unsigned n_cgroups =
		(options->cgroup_fd >= 0) + (options->unit ? 1U : 0) + (options->user_unit ? 1U : 0);
	bool several = options->n_processes > 1 || request->children == CHOICE_YES ||
		       (request->scope && streq(request->scope, scope_name(SCOPE_PROCESSES)));

	if (n_cgroups + (options->n_processes > 0) > 1)
		return fail(failure, -EINVAL, "a session has one target: some processes, a cgroup or a unit");
	if (!target->found) {
		int r = n_cgroups > 0 ? find_cgroup(target, caller, sysfs_root, options, failure)
				      : pin_processes(target, caller, options, several, failure);
		if (r < 0)
			return r;
		target->found = true;
	}

	if (n_cgroups > 0)
		request->group = (struct request_group){.cgroup = target->cgroup,
							.unit = options->unit ?: options->user_unit};
	else if (several)
		request->group = (struct request_group){.processes = target->processes,
							.n_processes = target->n_processes};
	return 0;
}
