/* SPDX-License-Identifier: MIT */
#include "privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Debian's kernels want CAP_SYS_ADMIN for any event; others are content with CAP_PERFMON.
 * CAP_SYS_PTRACE is for checking a process that joins the target, and for reading its mappings.
 */
#define PERF_CAPABILITIES \
	(UINT64_C(1) << CAP_SYS_ADMIN | UINT64_C(1) << CAP_PERFMON | UINT64_C(1) << CAP_SYS_PTRACE)

static int restrict_to(uint64_t mask, bool effective)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	if (syscall(SYS_capget, &header, sets) < 0)
		return negative_errno();
	FOREACH_ELEMENT(set, sets) {
		set->permitted &= (uint32_t)mask;
		set->effective = effective ? set->permitted : 0;
		set->inheritable = 0; /* which empties the ambient set too */
		mask >>= 32;
	}
	return syscall(SYS_capset, &header, sets) < 0 ? negative_errno() : 0;
}

int privilege_drop(bool keep_perf)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return negative_errno();
	return restrict_to(keep_perf ? PERF_CAPABILITIES : 0, false);
}

int privilege_use(bool effective)
{
	return restrict_to(PERF_CAPABILITIES, effective);
}
