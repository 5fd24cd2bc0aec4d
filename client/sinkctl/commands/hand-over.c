/* SPDX-License-Identifier: MIT */
/*
 * The commands that decode are a program of their own, sinkctl-decode. Loading OpenCSD and the C++ runtime
 * would otherwise double the time that every other command takes to start.
 */
#include <libgen.h>

#include "cleanup.h"
#include "commands.h"
#include "message.h"
#include "text.h"

int command_hand_over(char *const *argv)
{
	char path[PATH_MAX] = "";

	/*
	 * The path is relative to sinkctl's own, so that it holds under any prefix and in the build folder.
	 */
	_cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
	if (!self) {
		say_error("cannot find sinkctl-decode without /proc/self/exe: %m; mount /proc");
		return STATUS_FAILED;
	}
	text_append(path, sizeof(path), "%s/%s", dirname(self), DECODER_FROM_BINDIR);
	(void)execv(path, argv);
	say_error("cannot run %s: %m; install sinkctl again", path);
	return STATUS_FAILED;
}
