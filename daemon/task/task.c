/* SPDX-License-Identifier: MIT */
#include "task.h"

#include <poll.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "clock.h"
#include "fileio.h"
#include "pidfd.h"
#include "procdir.h"

#define EXEC_LOOKS 2
#define PF_FORKNOEXEC 0x40U

/* As proc_pid_stat(5) numbers them. */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_CODE_START = 26,
	STAT_CODE_END,
	STAT_STACK_START,
	STAT_FIELDS,
};

/* /proc says ENOENT or ESRCH, depending on when the task went. */
static int gone_or(int error)
{
	return error == -ENOENT ? -ESRCH : error;
}

/* The value, if the line is "KEY:\tVALUE". */
static const char *field(const char *line, const char *key)
{
	size_t length = strlen(key);

	return strncmp(line, key, length) == 0 && line[length] == ':' ? line + length + 2 : NULL;
}

static int pidfd_read_number(int pidfd)
{
	char path[64], text[1024];

	(void)snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	const char *line =
		read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0 ? NULL : strstr(text, "\nPid:\t");
	if (!line)
		return -EBADF;

	long number = strtol(field(line + 1, "Pid"), NULL, 10);
	return number > 0 ? (int)number : -ESRCH;
}

static int read_stat(int proc_fd, uint64_t fields[static STAT_FIELDS])
{
	char text[2048];

	int r = read_text_at(proc_fd, "stat", text, sizeof(text));
	if (r < 0)
		return gone_or(r);

	/* The second field is the name, which may hold anything, so count from its closing bracket. */
	const char *at = strrchr(text, ')');
	for (int i = STAT_STATE; i < STAT_FIELDS; i++) {
		if (!at || !(at = strchr(at + 1, ' ')))
			return -EIO;
		fields[i] = strtoull(at, NULL, 10);
	}
	return 0;
}

static int read_start_ticks(int proc_fd, uint64_t *ret)
{
	uint64_t fields[STAT_FIELDS] = {0};

	int r = read_stat(proc_fd, fields);
	*ret = fields[STAT_START_TIME];
	return r;
}

int task_read_name(const struct task *task, char ret[static TASK_NAME_MAX])
{
	if (read_text_at(task->proc_fd, "comm", ret, TASK_NAME_MAX) >= 0)
		return 0;
	*ret = '\0';
	return -ESRCH;
}

int task_read_program(const struct task *task, struct program *ret)
{
	uint64_t fields[STAT_FIELDS] = {0};

	int r = read_stat(task->proc_fd, fields);
	*ret = (struct program){fields[STAT_FLAGS] & PF_FORKNOEXEC, fields[STAT_CODE_START],
				fields[STAT_CODE_END], fields[STAT_STACK_START]};
	return r;
}

static void parse_ids(const char *text, unsigned ids[static 3])
{
	for (size_t i = 0; i < 3; i++) {
		char *end;

		ids[i] = (unsigned)strtoul(text, &end, 10);
		text = end;
	}
}

static void parse_status_line(const char *line, struct task_status *status)
{
	const char *value;

	if ((value = field(line, "Tgid")))
		status->pid = (pid_t)strtol(value, NULL, 10);
	else if ((value = field(line, "PPid")))
		status->parent = (pid_t)strtol(value, NULL, 10);
	else if ((value = field(line, "Uid")))
		parse_ids(value, status->uids);
	else if ((value = field(line, "Gid")))
		parse_ids(value, status->gids);
	else if ((value = field(line, "NSpid")))
		status->in_pid_namespace = strchr(value, '\t') != NULL;
	else if ((value = field(line, "CapPrm")))
		status->permitted_capabilities = strtoull(value, NULL, 16);
	else if ((value = field(line, "Cpus_allowed_list")))
		(void)cpuset_parse(value, &status->affinity);
	else if (field(line, "VmSize"))
		status->exiting = false;
}

static int read_status_at(int dir_fd, const char *path, struct task_status *ret)
{
	struct task_status status = {.exiting = true, .permitted_capabilities = UINT64_MAX};
	_cleanup_free_ char *line = NULL;
	size_t allocated = 0;
	struct stat st;

	/*
	 * The file turns root's when the task is not dumpable, but also when it drops its memory on the
	 * way out. Looking at the owner first means that memory seen afterwards rules the second out.
	 */
	if (fstatat(dir_fd, path, &st, 0) < 0)
		return gone_or(negative_errno());
	_cleanup_fclose_ FILE *file = open_file_at(dir_fd, path);
	if (!file)
		return gone_or(negative_errno());

	while (getline(&line, &allocated, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		parse_status_line(line, &status);
	}
	if (ferror(file) || status.pid <= 0)
		return -ESRCH;

	status.dumpable = st.st_uid == status.uids[1];
	*ret = status;
	return 0;
}

static bool next_thread_status(DIR *threads, struct task_status *ret)
{
	for (pid_t tid; (tid = next_numbered_entry(threads));) {
		char path[32];

		(void)snprintf(path, sizeof(path), "%d/status", tid);
		if (read_status_at(dirfd(threads), path, ret) == 0)
			return true;
	}
	return false;
}

int task_read_status(const struct task *task, struct task_status *ret)
{
	int r = read_status_at(task->proc_fd, "status", ret);

	/*
	 * On Linux 7.3, every exec makes a task non-dumpable for a moment. Reading stat waits until the exec
	 * is over.
	 */
	for (int look = 0; r == 0 && !ret->dumpable && !ret->exiting && look < EXEC_LOOKS; look++) {
		(void)read_start_ticks(task->proc_fd, &(uint64_t){0});
		r = read_status_at(task->proc_fd, "status", ret);
	}
	if (r < 0 || !ret->exiting)
		return r;

	/* A process can outlive its first thread. The status of a thread that lives on then stands for it. */
	_cleanup_closedir_ DIR *threads = open_directory_at(task->proc_fd, "task");
	for (struct task_status other; threads && next_thread_status(threads, &other);)
		if (!other.exiting) {
			*ret = other;
			break;
		}
	return 0;
}

int task_read_process_affinity(const struct task *task, struct cpuset *ret)
{
	_cleanup_closedir_ DIR *threads = open_directory_at(task->proc_fd, "task");
	struct cpuset affinity = {0};

	/* One system call a thread, where its status file would take several. */
	for (pid_t tid; threads && (tid = next_numbered_entry(threads));) {
		struct cpuset one = {0};

		if (syscall(SYS_sched_getaffinity, tid, sizeof(one), &one) > 0)
			cpuset_unite(&affinity, &one);
	}
	if (cpuset_count(&affinity) == 0)
		return -ESRCH;
	*ret = affinity;
	return 0;
}

static int open_proc(pid_t tid)
{
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/%d", tid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? gone_or(negative_errno()) : fd;
}

static int task_open(pid_t tid, struct task *task)
{
	struct task_status status;

	task->proc_fd = open_proc(tid);
	if (task->proc_fd < 0)
		return task->proc_fd;

	int r = read_status_at(task->proc_fd, "status", &status);
	if (r < 0)
		return r;
	task->pid = status.pid;
	task->id.tid = tid;
	return read_start_ticks(task->proc_fd, &task->id.start_ticks);
}

static struct task task_take(struct task *task)
{
	struct task taken = *task;

	*task = TASK_NONE;
	return taken;
}

int task_from_pidfd(int pidfd, struct task *ret)
{
	_cleanup_(task_done) struct task task = TASK_NONE;

	int tid = pidfd_read_number(pidfd);
	if (tid < 0)
		return tid;
	int r = task_open(tid, &task);
	if (r < 0)
		return r;
	/* The number was not reused in between if the pidfd still has it. */
	if (pidfd_read_number(pidfd) != tid)
		return -ESRCH;

	task.pidfd = duplicate_fd(pidfd);
	if (task.pidfd < 0)
		return task.pidfd;
	*ret = task_take(&task);
	return 0;
}

int task_from_tid(pid_t tid, struct task *ret)
{
	_cleanup_(task_done) struct task task = TASK_NONE;

	int r = tid > 0 ? task_open(tid, &task) : -ESRCH;
	if (r < 0)
		return r;

	task.pidfd = pidfd_acquire(tid, tid == task.pid ? 0 : PIDFD_THREAD);
	if (task.pidfd == -EINVAL) /* before Linux 6.9 */
		task.pidfd = pidfd_acquire(task.pid, 0);
	if (task.pidfd < 0)
		return task.pidfd == -EINVAL ? -ESRCH : gone_or(task.pidfd);
	/* The number was not reused in between if the directory still works. */
	if (faccessat(task.proc_fd, "stat", F_OK, 0) < 0)
		return -ESRCH;

	*ret = task_take(&task);
	return 0;
}

size_t task_read_lineage(const struct task *task, struct task_id *ret, size_t max)
{
	size_t n = 0;

	for (pid_t pid = task->pid; pid > 0 && n < max; n++) {
		_cleanup_close_ int proc_fd = open_proc(pid);
		uint64_t fields[STAT_FIELDS] = {0};

		if (proc_fd < 0 || read_stat(proc_fd, fields) < 0)
			break;
		ret[n] = (struct task_id){.tid = pid, .start_ticks = fields[STAT_START_TIME]};
		pid = (pid_t)fields[STAT_PARENT];
	}
	return n;
}

int task_list_children(const struct task *process, struct buffer *pids)
{
	_cleanup_closedir_ DIR *threads = open_directory_at(process->proc_fd, "task");

	for (pid_t tid; threads && (tid = next_numbered_entry(threads));) {
		char path[32];

		/* Any other failure means that the thread has gone. */
		(void)snprintf(path, sizeof(path), "%d/children", tid);
		if (read_pids_at(dirfd(threads), path, pids) == -ENOENT &&
		    access("/proc/thread-self/children", F_OK) < 0)
			return -EOPNOTSUPP;
	}
	return pids->error;
}

uint64_t task_ticks_now(void)
{
	return now_usec(CLOCK_BOOTTIME) / (USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool task_has_exited(const struct task *task)
{
	struct pollfd pollfd = {.fd = task->pidfd, .events = POLLIN};

	return poll(&pollfd, 1, 0) > 0;
}

void task_done(struct task *task)
{
	closep(&task->pidfd);
	closep(&task->proc_fd);
}
