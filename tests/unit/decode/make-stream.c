/* SPDX-License-Identifier: MIT */
/* Writes a stream in which two threads run the program at the given path. The first one has a gap. */
#include <sys/sendfile.h>

#include "recording.h"

static void put_round(struct recording *recording, const char *callee)
{
	put_atoms(recording, "E");
	put_target(recording, label("after_leaf"));
	put_target(recording, label(callee));
	put_target(recording, label("after_pointer"));
	put_atoms(recording, "NNE");
}

int main(int argc, char **argv)
{
	struct recording recording = recording_begin(argc > 1 ? argv[1] : PROGRAM, 0, 0);

	recording_switch(&recording, 1, 0, PID + 1);
	put_sync(&recording);
	put_start(&recording, label("_start"), PID + 1, 1000);
	put_atoms(&recording, "E");
	put_round(&recording, "leaf");
	put_timestamp(&recording, 9000);
	put_start(&recording, label("in_leaf"), PID + 1, 20000);
	put_target(&recording, label("after_leaf"));
	put_timestamp(&recording, 21000);

	put_start(&recording, label("_start"), PID, 30000);
	put_atoms(&recording, "E");
	for (unsigned i = 0; i < 3; i++)
		put_round(&recording, "awkward");
	put_timestamp(&recording, 52000);
	put_bytes(&recording, 0x06, 0x1d, 0x9d, 0x01); /* the chunk ends within an exception's address */
	recording_chunk(&recording, 60000, 0);

	_cleanup_close_ int fd = recording_finish(&recording);
	return sendfile(STDOUT_FILENO, fd, NULL, MIB) <= 0;
}
