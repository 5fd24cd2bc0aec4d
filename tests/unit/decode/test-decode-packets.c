/* SPDX-License-Identifier: MIT */
/*
 * The board's tracer uses the plainest packets, and silicon the shortest. So this walks the program at random
 * and encodes the walk as silicon might. OpenCSD's full decoder vouches for the encoding.
 */
#include <opencsd/c_api/opencsd_c_api.h>

#include <sanitizer/lsan_interface.h>

#include "recording.h"
#include "testing.h"

#define RETURN_STACK (1U << 12)
#define BRANCH_BROADCAST (1U << 3)
#define STEPS 20000

struct encoder {
	struct recording recording;
	uint32_t options;
	uint32_t max_depth;
	uint32_t depth;
	unsigned seed;
	char atoms[32];
	uint64_t recent[3];
	uint64_t predicted[15];
	size_t n_predicted;
};

/* OpenCSD never frees what this function of its full decoder allocates. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
	return "leak:ocsd_dt_set_gen_elem_outfn";
}

static unsigned roll(struct encoder *encoder, unsigned sides)
{
	return (unsigned)rand_r(&encoder->seed) % sides;
}

static void count_speculative(struct encoder *encoder, size_t count)
{
	encoder->depth = MIN(encoder->depth + (uint32_t)count, encoder->max_depth);
}

static void flush_atoms(struct encoder *encoder)
{
	static const uint8_t headers[] = {0, 0xf6, 0xd8, 0xf8};

	count_speculative(encoder, strlen(encoder->atoms));
	for (const char *rest = encoder->atoms; *rest;) {
		size_t run = MIN(MIN(strspn(rest, "E"), strlen(rest) - 1), 23), count = MIN(strlen(rest), 3);
		uint8_t packet = headers[count];

		for (size_t i = 0; i < count; i++)
			packet |= (uint8_t)((rest[i] == 'E') << i);
		if (run >= 3) {
			packet = (uint8_t)(0xc0 | (run - 3) | (rest[run] == 'N' ? 0x20 : 0));
			count = run + 1;
		}
		put_bytes(&encoder->recording, packet);
		rest += count;
	}
	memset(encoder->atoms, 0, sizeof(encoder->atoms));
}

static void encode_address(struct encoder *encoder, uint64_t address)
{
	uint64_t *recent = encoder->recent;
	uint8_t match = 0;

	flush_atoms(encoder);
	while (match < 3 && recent[match] != address)
		match++;
	if (match < 3)
		put_bytes(&encoder->recording, 0x90 | match);
	else if (address >> 9 == recent[0] >> 9)
		put_bytes(&encoder->recording, 0x95, address >> 2 & 0x7f);
	else
		put_address(&encoder->recording, 0x9d, address);
	memmove(recent + 1, recent, 2 * sizeof(*recent));
	recent[0] = address;
}

static void encode_atom(struct encoder *encoder, bool taken, bool conditional)
{
	bool guesses = encoder->max_depth > 0 && conditional && roll(encoder, 3) == 0;

	if (strlen(encoder->atoms) == sizeof(encoder->atoms) - 1)
		flush_atoms(encoder);
	encoder->atoms[strlen(encoder->atoms)] = taken != guesses ? 'E' : 'N';
	if (!guesses)
		return;

	uint8_t wrong = (uint8_t)roll(encoder, 3);
	flush_atoms(encoder);
	put_atoms(&encoder->recording, &"EN"[2 - wrong]);
	count_speculative(encoder, wrong);
	if (wrong > 0)
		put_bytes(&encoder->recording, 0x2f, wrong); /* cancel those, and flip the one before */
	else
		put_bytes(&encoder->recording, 0x30);
	encoder->depth -= wrong;
	if (roll(encoder, 2)) {
		put_bytes(&encoder->recording, 0x2d, 1);
		encoder->depth--;
	}
}

static void predict_return(struct encoder *encoder, uint64_t address)
{
	if (encoder->n_predicted == ELEMENTSOF(encoder->predicted))
		memmove(encoder->predicted, encoder->predicted + 1,
			--encoder->n_predicted * sizeof(uint64_t));
	encoder->predicted[encoder->n_predicted++] = address;
}

static void encode_return(struct encoder *encoder, uint64_t target)
{
	if (encoder->options & RETURN_STACK && encoder->n_predicted > 0 &&
	    encoder->predicted[encoder->n_predicted - 1] == target)
		encoder->n_predicted--;
	else
		encode_address(encoder, target);
}

/* Lists the address of every instruction that runs. */
static void walk(struct encoder *encoder, struct buffer *truth)
{
	const uint64_t callees[] = {label("leaf"), label("recurse"), label("ping"), label("spin")};
	uint64_t pc = label("_start"), stack[STEPS];
	size_t depth = 0;

	put_sync(&encoder->recording);
	put_start(&encoder->recording, pc, PID, 1);
	encoder->recent[0] = pc;
	for (unsigned step = 0; step < STEPS || instruction_at(pc) != 0xd503201f; step++) {
		uint32_t word = instruction_at(pc);
		bool direct = (word & 0x7c000000) == 0x14000000,
		     conditional = (word & 0x7e000000) == 0x34000000;
		bool calls = word >> 26 == 0x25 || word >> 16 == 0xd63f, returns = word >> 16 == 0xd65f;
		uint64_t next = pc + 4;

		buffer_append(truth, &pc, sizeof(pc));
		if (direct)
			next = pc + (uint64_t)((int64_t)((int32_t)(word << 6) >> 6) * 4);
		else if (conditional && roll(encoder, 8) < (word >> 24 & 1 ? 7U : 1U))
			next = pc + (uint64_t)((int64_t)((int32_t)(word << 8) >> 13) * 4);
		else if (calls || returns)
			next = calls       ? callees[roll(encoder, ELEMENTSOF(callees))]
			       : depth > 0 ? stack[--depth]
					   : 0;

		if (direct || conditional || calls || returns)
			encode_atom(encoder, !conditional || next != pc + 4, conditional);
		if (returns)
			encode_return(encoder, next);
		else if ((calls && !direct) || (direct && encoder->options & BRANCH_BROADCAST))
			encode_address(encoder, next);
		if (calls) {
			stack[depth++] = pc + 4;
			predict_return(encoder, pc + 4);
		}
		pc = next;
	}

	buffer_append(truth, &pc, sizeof(pc));
	flush_atoms(encoder);
	put_exception(&encoder->recording, EXCEPTION_IRQ, pc + 4);
	count_speculative(encoder, 1);
	if (encoder->depth > 0)
		put_bytes(&encoder->recording, 0x2d, (uint8_t)encoder->depth);
}

static void list_range(struct buffer *list, uint64_t start, uint64_t end)
{
	for (; start < end; start += 4)
		buffer_append(list, &start, sizeof(start));
}

static ocsd_datapath_resp_t on_element(const void *list, const ocsd_trc_index_t index _unused_,
				       const uint8_t id _unused_, const ocsd_generic_trace_elem *element)
{
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		list_range((struct buffer *)list, element->st_addr, element->en_addr);
	return OCSD_RESP_CONT;
}

static void decode_with_opencsd(const struct encoder *encoder, struct buffer *list)
{
	struct sinkd_tracer tracer = recording_tracer(0, encoder->options, encoder->max_depth);
	const ocsd_ete_cfg config = {tracer.trcidr0, tracer.trcidr1,    tracer.trcidr2,
				     tracer.trcidr8, tracer.trcdevarch, tracer.trcconfigr,
				     0x10,           ARCH_AA64,         profile_CortexA};
	const struct buffer *trace = &encoder->recording.trace;
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	unsigned char id;
	uint32_t used;

	assert_int_equal(ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETE, OCSD_CREATE_FLG_FULL_DECODER,
						&config, &id),
			 OCSD_OK);
	assert_int_equal(ocsd_dt_add_buffer_mem_acc(tree, 0x400000, OCSD_MEM_SPACE_ANY, program_image()->data,
						    (uint32_t)program_image()->size),
			 OCSD_OK);
	assert_int_equal(ocsd_dt_set_gen_elem_outfn(tree, on_element, list), OCSD_OK);
	assert_int_equal(
		ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, (uint32_t)trace->size, trace->data, &used),
		OCSD_RESP_CONT);
	ocsd_destroy_dcd_tree(tree);
}

static void on_event(const struct sinkd_trace_event *event, void *list)
{
	if (event->type == SINKD_TRACE_RANGE)
		list_range(list, event->from.address, event->to.address + 4);
}

static void check_walk(uint32_t options, uint32_t max_depth)
{
	struct encoder encoder = {recording_begin(PROGRAM, options, max_depth), options, max_depth,
				  .seed = (unsigned)strtoul(getenv("SINKD_TEST_SEED") ?: "1", NULL, 0)};
	_cleanup_buffer_ struct buffer truth = {0}, theirs = {0}, ours = {0};
	struct sinkd_decoder *decoder;
	struct sinkd_error error;

	walk(&encoder, &truth);
	decode_with_opencsd(&encoder, &theirs);
	assert_int_equal(theirs.size, truth.size);
	assert_true(theirs.data && memcmp(theirs.data, truth.data, truth.size) == 0);

	recording_chunk(&encoder.recording, 2, 0);
	_cleanup_close_ int fd = recording_finish(&encoder.recording);
	assert_ok(sinkd_decoder_new(fd, &decoder, &error));
	assert_ok(decode_checked(decoder, on_event, &ours, &error));
	assert_int_equal(sinkd_decoder_get_status(decoder)->n_problems, 0);
	assert_int_equal(ours.size, truth.size);
	assert_true(ours.data && memcmp(ours.data, truth.data, truth.size) == 0);
	sinkd_decoder_free(decoder);
}

TEST(compressed_atoms_and_addresses)
{
	check_walk(0, 0);
}

TEST(returns_that_the_tracer_predicts)
{
	check_walk(RETURN_STACK, 0);
}

TEST(addresses_after_direct_branches)
{
	check_walk(BRANCH_BROADCAST, 0);
}

TEST(guesses_that_are_cancelled_or_committed)
{
	check_walk(0, 8);
	check_walk(RETURN_STACK, 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compressed_atoms_and_addresses),
		cmocka_unit_test(returns_that_the_tracer_predicts),
		cmocka_unit_test(addresses_after_direct_branches),
		cmocka_unit_test(guesses_that_are_cancelled_or_committed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
