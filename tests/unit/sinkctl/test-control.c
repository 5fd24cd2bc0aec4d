/* SPDX-License-Identifier: MIT */
#include "testing.h"

#include "control.h"
#include "fileio.h"

static struct control_spec spec;
static struct failure failure;

TEST(both_forms)
{
	assert_int_equal(control_parse("fd:10,11", &spec, &failure), 0);
	assert_true(spec.kind == CONTROL_FD && spec.commands.fd == 10 && spec.has_acks && spec.acks.fd == 11);
	assert_int_equal(control_parse("fifo:a:b c", &spec, &failure), 0);
	assert_true(spec.kind == CONTROL_FIFO && !spec.has_acks);
	assert_string_equal(spec.commands.path, "a:b c");
}

TEST(bad_forms)
{
	static const char *const texts[] = {"",      "3",        "fd:",           "fd:-1",
					    "fd:3,", "fd:3,4,5", "fd:2147483648", "fifo:,a"};

	FOREACH_ELEMENT(text, texts) {
		assert_int_equal(control_parse(*text, &spec, &failure), -EINVAL);
		assert_contains(failure.message, "fifo:PATH[,PATH]");
	}
}

static int open_control(struct control *control, int fd, int ack_fd)
{
	spec = (struct control_spec){
		.kind = CONTROL_FD, .commands.fd = fd, .acks.fd = ack_fd, .has_acks = true};
	return control_open(control, &spec, &failure);
}

static void assert_next(struct control *control, enum control_command expected)
{
	enum control_command command;

	assert_true(control_read(control, &command));
	assert_int_equal(command, expected);
}

TEST(commands_and_acks)
{
	static const char sent[] = "enable\n\0disable\0\nsnapshot\r\nenabled\nstop";
	_cleanup_(control_done) struct control control = {.fd = -1, .ack_fd = -1};
	char ack[16], flood[1000];
	enum control_command command;
	int in[2], out[2];

	assert_int_equal(pipe(in), 0);
	assert_int_equal(pipe(out), 0);
	assert_int_equal(open_control(&control, in[1], out[1]), -EBADF);
	assert_int_equal(open_control(&control, in[0], out[1]), 0);
	assert_false(control_read(&control, &command));

	assert_int_equal(write_full(in[1], sent, sizeof(sent) - 1), 0);
	assert_next(&control, CONTROL_ENABLE);
	assert_next(&control, CONTROL_DISABLE);
	assert_next(&control, CONTROL_SNAPSHOT);
	assert_next(&control, CONTROL_UNKNOWN);
	assert_next(&control, CONTROL_STOP);

	memset(flood, 'x', sizeof(flood));
	assert_int_equal(write_full(in[1], flood, sizeof(flood)), 0);
	assert_next(&control, CONTROL_UNKNOWN);
	assert_int_equal(strlen(control.line), CONTROL_LINE_MAX - 1);

	control_acknowledge(&control);
	assert_int_equal(read(out[0], ack, sizeof(ack)), 5);
	assert_string_equal(ack, "ack\n");

	closep(&in[1]);
	assert_false(control_read(&control, &command));
	assert_true(control.exhausted);
}

TEST(only_a_fifo_is_a_fifo)
{
	struct control control;

	assert_int_equal(control_parse("fifo:/dev/null", &spec, &failure), 0);
	assert_int_equal(control_open(&control, &spec, &failure), -EINVAL);
	assert_contains(failure.message, "mkfifo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_forms),
		cmocka_unit_test(bad_forms),
		cmocka_unit_test(commands_and_acks),
		cmocka_unit_test(only_a_fifo_is_a_fifo),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
