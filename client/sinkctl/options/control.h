/* SPDX-License-Identifier: MIT */
/* perf's --control: fd:CTL[,ACK] or fifo:CTL[,ACK], and the commands that arrive there. */
#pragma once

#include <limits.h>

#include "failure.h"

#define CONTROL_LINE_MAX 64

enum control_kind {
	CONTROL_NONE,
	CONTROL_FD,
	CONTROL_FIFO,
};

struct control_end {
	int fd;
	char path[PATH_MAX];
};

struct control_spec {
	enum control_kind kind;
	struct control_end commands;
	struct control_end acks;
	bool has_acks;
};

enum control_command {
	CONTROL_UNKNOWN,
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_STOP,
	CONTROL_PING,
	CONTROL_EVLIST,
};

struct control {
	int fd; /* -1 if there is none, like ack_fd */
	int ack_fd;
	bool exhausted;              /* its writers are gone */
	char line[CONTROL_LINE_MAX]; /* the last command, cut to fit */
};

int control_parse(const char *text, struct control_spec *ret, struct failure *failure);
int control_open(struct control *control, const struct control_spec *spec, struct failure *failure);
void control_done(struct control *control);

/* Never blocks. True if there was a command. */
bool control_read(struct control *control, enum control_command *ret);
void control_acknowledge(const struct control *control);
