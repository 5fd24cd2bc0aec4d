/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "fileio.h"

struct cue_answer ask_worker(const struct client *target, struct cue cue)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct cue_answer answer = {0};

	assert_ok(fd);
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/" STAGE_SOCKET, world.dir.path,
		       target->pid);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    write_full(fd, &cue, sizeof(cue)) < 0)
		return answer;
	return read(fd, &answer, sizeof(answer)) == sizeof(answer) ? answer : (struct cue_answer){0};
}

pid_t try_cue_worker(const struct client *target, struct cue cue)
{
	return ask_worker(target, cue).pid;
}

pid_t cue_worker(const struct client *target, struct cue cue)
{
	pid_t pid;

	await((pid = try_cue_worker(target, cue)) > 0);
	return pid;
}

void cue_opening(const struct client *target, struct cue cue)
{
	_cleanup_close_ int fd = open(format("%s/" STAGE_OPENING, world.dir.path, target->pid),
				      O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	assert_ok(write_full(fd, &cue, sizeof(cue)));
}

static uint64_t count_chunks(struct client *owner, const char *lease)
{
	const char *entry = strstr(expect_ok(call(owner, lease, "GetDetails")), "{chunks ");

	if (!entry)
		fail_msg("the details lack the chunks");
	return strtoull(entry + strlen("{chunks "), NULL, 10);
}

void capture(struct client *owner, const char *lease, uint32_t chunks, uint32_t size)
{
	uint64_t wanted = count_chunks(owner, lease) + chunks;

	cue_worker(owner, CUE(WRITE, .count = chunks, .size = size));
	await(count_chunks(owner, lease) >= wanted);
}

bool process_exists(pid_t pid)
{
	char text[512];

	/* An orphan may stay a zombie for good, where init reaps nothing. */
	return read_text_at(AT_FDCWD, format("/proc/%d/stat", pid), text, sizeof(text)) == 0 &&
	       !strstr(text, ") Z ");
}

bool process_is_stopped(pid_t pid)
{
	char text[512];

	return read_text_at(AT_FDCWD, format("/proc/%d/stat", pid), text, sizeof(text)) == 0 &&
	       strstr(text, ") T ");
}
