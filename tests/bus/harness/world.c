/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "buffer.h"
#include "fileio.h"

#define EXIT_SKIPPED 77
#define LOG_TAIL 8192

struct world world;
static struct buffer kept;

void *keep(void *memory)
{
	assert_non_null(memory);
	buffer_append(&kept, &memory, sizeof(memory));
	return memory;
}

const char *format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	assert_ok(vasprintf(&text, format, arguments));
	va_end(arguments);
	return keep(text);
}

static bool may_inspect_others(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, data) == 0 && data[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

void select_tests(int argc, char **argv)
{
	if (getuid() == 0 && !may_inspect_others()) {
		puts("Skipped: root needs CAP_SYS_PTRACE here, as sinkd does. Grant it, or run as an ordinary user.");
		exit(EXIT_SKIPPED);
	}
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	(void)signal(SIGPIPE, SIG_IGN);
}

static pid_t spawn(const char *log, const char *const *arguments)
{
	_cleanup_close_ int fd =
		open(SCRATCH_PATH(&world.dir, log), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

	assert_ok(fd);
	pid_t pid = fork();
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(fd, STDERR_FILENO) >= 0 &&
		    dup2(fd, STDOUT_FILENO) >= 0) {
			closefrom(streq(log, "broker.log") ? store_pass() : 3);
			execvp(arguments[0], (char *const *)arguments);
		}
		perror(arguments[0]);
		_exit(127);
	}
	assert_ok(pid);
	return pid;
}

static const char *read_log(const char *name)
{
	const char *path = SCRATCH_PATH(&world.dir, name);
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;

	assert_ok(fstat(fd, &st));
	char *text = keep(calloc(1, LOG_TAIL + 1));
	size_t size = MIN((size_t)st.st_size, LOG_TAIL);
	assert_ok(pread_full(fd, text, size, (uint64_t)st.st_size - size));
	return text;
}

const char *broker_log(void)
{
	return read_log("broker.log");
}

static void require_alive(pid_t pid, const char *log)
{
	siginfo_t info = {0};

	if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0)
		fail_msg("it exited: %s", read_log(log));
}

static void start_bus(void)
{
	const char *address = format("unix:path=%s/socket", world.dir.path);
	const char *config = SOURCE_DIR "/tests/bus/bus.conf";

	assert_ok(setenv("DBUS_SYSTEM_BUS_ADDRESS", address, 1));
	world.bus = spawn("bus.log",
			  (const char *[]){"dbus-daemon", "--config-file", config, "--address", address,
					   "--print-address", "--nofork", "--nosyslog", NULL});
	await((require_alive(world.bus, "bus.log"), strstr(read_log("bus.log"), "guid=")));
}

void broker_start(void)
{
	store_prepare_passing();
	world.broker =
		spawn("broker.log", (const char *[]){BROKER_PATH, "--sysfs", world.dir.path, "--config",
						     SCRATCH_PATH(&world.dir, "sinkd.json"), NULL});
	await((require_alive(world.broker, "broker.log"),
	       streq(property(MANAGER, "Version"), SINKD_VERSION)));
}

static void prepare_world(const char *machine, const char *limits)
{
	world.dir = scratch_new();
	scratch_copy_machine(&world.dir, machine);
	scratch_write(&world.dir, "sinkd.json",
		      format("{\"group\": %u, \"limits\": {%s}}", trusted_group(), limits));
	assert_ok(setenv(STAGE_VARIABLE, world.dir.path, 1));
	assert_ok(setenv("STATE_DIRECTORY", world.dir.path, 1));
	assert_ok(unsetenv("NOTIFY_SOCKET"));

	start_bus();
	world.observer = connect_as(ALICE);
}

void world_start(const char *machine, const char *limits)
{
	prepare_world(machine, limits);
	broker_start();
}

void world_start_with_store(const char *machine, const char *limits)
{
	prepare_world(machine, limits);
	store_start();
	broker_start();
}

const char *broker_check_config(void)
{
	pid_t pid =
		spawn("check.log", (const char *[]){BROKER_PATH, "--sysfs", world.dir.path, "--check-config",
						    SCRATCH_PATH(&world.dir, "sinkd.json"), NULL});
	int status;

	assert_ok(waitpid(pid, &status, 0));
	assert_int_equal(status, 0);
	return read_log("check.log");
}

void broker_reload(const char *json)
{
	assert_ok(truncate(SCRATCH_PATH(&world.dir, "broker.log"), 0));
	scratch_write(&world.dir, "sinkd.json", json);
	assert_ok(kill(world.broker, SIGHUP));
	await(strstr(broker_log(), "Reloaded") || strstr(broker_log(), "Keeping the old settings"));
}

/* Its wait status. One that takes too long is killed. */
static int reap_broker(void)
{
	uint64_t give_up = now_usec(CLOCK_MONOTONIC) + PATIENCE_USEC;
	int status = -1;

	for (; waitpid(world.broker, &status, WNOHANG) == 0; usleep(2000))
		if (now_usec(CLOCK_MONOTONIC) > give_up)
			(void)kill(world.broker, SIGKILL);
	world.broker = 0;
	return status;
}

void broker_expect_exit(int status)
{
	int actual = reap_broker();

	if (actual != status || strstr(broker_log(), "Sanitizer"))
		fail_msg("the broker ended with wait status %#x: %s", actual, broker_log());
}

unsigned broker_count_fds(void)
{
	_cleanup_closedir_ DIR *dir = opendir(format("/proc/%d/fd", world.broker));
	unsigned count = 0;

	assert_non_null(dir);
	while (dir && readdir(dir))
		count++;
	return count;
}

uint64_t broker_count_io(const char *counter)
{
	char text[512];

	assert_ok(read_text_at(AT_FDCWD, format("/proc/%d/io", world.broker), text, sizeof(text)));
	const char *line = strstr(text, counter);
	assert_non_null(line);
	return line ? strtoull(line + strlen(counter) + 1, NULL, 10) : 0;
}

int world_end(void **state _unused_)
{
	int status = 0;

	streams_end();
	messages_end();
	/* In this order: a later SIGCONT could cancel the stop that the leak check at exit waits for. */
	if (world.broker > 0 && kill(world.broker, SIGCONT) == 0 && kill(world.broker, SIGTERM) == 0)
		status = reap_broker();
	if (world.bus > 0 && (status != 0 || getenv("SINKD_TEST_VERBOSE")))
		(void)fprintf(stderr, "The broker ended with wait status %#x:\n%s", status, broker_log());

	store_end();
	clients_end();
	if (world.bus > 0 && kill(world.bus, SIGKILL) == 0)
		(void)waitpid(world.bus, NULL, 0);
	scratch_done(&world.dir);
	world = (struct world){0};

	for (size_t i = 0; i < kept.size / sizeof(void *); i++)
		free(((void **)kept.data)[i]);
	buffer_done(&kept);
	return status == 0 ? 0 : -1;
}
