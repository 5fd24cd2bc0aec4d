/* SPDX-License-Identifier: MIT */
/* Trace of a known program. Random packets would seldom hold an address in it, so most bytes name a step. */
#include "fuzz.h"
#include "recording.h"

#define RETURN_STACK (1U << 12)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t code;
	struct sinkd_decoder *decoder;
	struct sinkd_error error;
	uint64_t time = 1;

	if (size == 0)
		return 0;
	code = code ?: label("_start");

	struct recording recording = recording_begin(PROGRAM, data[0] & 1 ? RETURN_STACK : 0, data[0] >> 5);
	put_sync(&recording);
	for (size_t i = 1; i + 1 < size; i += 2) {
		uint8_t value = data[i + 1];
		uint64_t address = code + 4 * (value % 32U);

		switch (data[i] % 16) {
		case 0:
			put_start(&recording, address, value < 128 ? PID + value / 64U : 0,
				  data[0] & 2 ? 0 : time++);
			break;
		case 1:
			put_exception(&recording, data[i] / 16U, address);
			break;
		case 2:
			recording_chunk(&recording, time + value / 2U, value % N_CPUS);
			put_sync(&recording);
			break;
		case 3:
			recording_gap(&recording);
			break;
		case 4:
			recording_switch(&recording, time++, value % N_CPUS, PID + value / 64U);
			break;
		case 5:
			recording_map(&recording, time++, value % 2 ? PROGRAM : "//anon", NULL);
			break;
		case 6:
			put_address(&recording, data[i] < 128 ? 0x9d : 0xb8, address);
			break;
		case 7:
		case 8:
			put_bytes(&recording, value);
			break;
		case 9:
		case 10:
		case 11:
			put_target(&recording, address);
			break;
		default:
			put_atoms(&recording, value % 4 ? "E" : "N");
		}
	}
	recording_chunk(&recording, time, 0);

	_cleanup_close_ int fd = recording_finish(&recording);
	require(sinkd_decoder_new(fd, &decoder, &error) == 0);
	sinkd_decoder_set_workers(decoder, 0);
	require(decode_checked(decoder, NULL, NULL, &error) == 0);
	sinkd_decoder_free(decoder);
	return 0;
}
