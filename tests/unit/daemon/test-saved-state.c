/* SPDX-License-Identifier: MIT */
/* The pieces of the saved state. tests/bus/test-restart.c has them at work. */
#include "testing.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "cell.h"
#include "fileio.h"
#include "parcel.h"
#include "saved-lease.h"

static struct saved_lease original, copy;

/* Gives every byte that the field covers a value other than zero, and one that the format can hold. */
static void fill(const struct field *field, uint8_t *structure)
{
	uint8_t *member = structure + field->offset;

	if (field->kind == FIELD_OBJECT) {
		for (const struct field *inner = field->inner; inner->key; inner++)
			fill(inner, member);
	} else if (field->kind == FIELD_ARRAY) {
		for (size_t at = 0; at < field->size; at += field->inner->size)
			fill(field->inner, member + at);
		if (field->count_offset != FIELD_UNCOUNTED)
			memcpy(structure + field->count_offset, &(size_t){field->size / field->inner->size},
			       sizeof(size_t));
	} else if (field->kind == FIELD_ENUM) {
		memcpy(member, &(unsigned){field->n_names - 1}, field->size);
	} else {
		memset(member, field->kind == FIELD_FLAG ? 1 : 0xff,
		       field->size - (field->kind == FIELD_TEXT));
	}
}

static const struct field *const whole = ITEM(struct saved_lease, AS_OBJECT(saved_lease_fields));

static Dwarf_Die type_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	assert_non_null(dwarf_formref_die(dwarf_attr(die, DW_AT_type, &attribute), &type));
	assert_int_equal(dwarf_peel_type(&type, &type), 0);
	return type;
}

/* Returns how many members it has looked at. Of an array, it looks at the first item. */
static unsigned expect_filled(Dwarf_Die *structure, const uint8_t *bytes)
{
	unsigned count = 0;
	Dwarf_Die member;

	for (int r = dwarf_child(structure, &member); r == 0; r = dwarf_siblingof(&member, &member)) {
		Dwarf_Attribute attribute;
		Dwarf_Word offset = 0;
		Dwarf_Die type = type_of(&member);

		assert_ok(dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute),
					  &offset));
		if (dwarf_tag(&type) == DW_TAG_array_type)
			type = type_of(&type);
		if (dwarf_tag(&type) == DW_TAG_structure_type)
			count += expect_filled(&type, bytes + offset);
		else if (memcmp(bytes + offset, &(uint64_t){0}, (size_t)dwarf_bytesize(&type)) == 0)
			fail_msg("the member %s of struct %s needs a line in daemon/lease/saved-lease.c",
				 dwarf_diename(&member), dwarf_diename(structure));
		count++;
	}
	return count;
}

/* This program's own debugging information says which members there are. */
TEST(every_member_has_a_key)
{
	_cleanup_close_ int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
	Dwarf_Die unit, die;
	unsigned count = 0;

	memset(&original, 0, sizeof(original));
	fill(whole, (uint8_t *)&original);
	/* These are looked up again by the sink's name. */
	original.request.spec.routes[0].sink_id = original.request.spec.routes[0].buffer_size = 1;
	original.request.spec.routes[0].device = original.request.spec.routes[0].kind = 1;

	for (Dwarf_CU *cu = NULL;
	     count == 0 && dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;)
		for (int r = dwarf_child(&unit, &die); r == 0; r = dwarf_siblingof(&die, &die))
			if (dwarf_tag(&die) == DW_TAG_structure_type &&
			    streq(dwarf_diename(&die) ?: "", "saved_lease"))
				count = expect_filled(&die, (const uint8_t *)&original);
	(void)dwarf_end(dwarf);
	assert_true(count > 100);
}

TEST(the_largest_values_and_text_that_is_not_utf8_come_back_whole)
{
	_cleanup_buffer_ struct buffer text = {0};
	struct failure failure;

	memset(&original, 0, sizeof(original));
	fill(whole, (uint8_t *)&original);
	saved_lease_write(&original, &text);
	assert_ok(saved_lease_read(&text, &copy, &failure));
	assert_memory_equal(&original, &copy, sizeof(copy));

	assert_true(saved_course_equal(&original.course, &copy.course));
	copy.course.permit.credentials.groups[200] = 7;
	assert_false(saved_course_equal(&original.course, &copy.course));
}

TEST(a_value_that_does_not_fit_is_refused)
{
	static const char *const cases[][2] = {
		{"\"owner\": {\"uid\": 4294967296}", "\"uid\""},
		{"\"owner\": {\"uid\": -1}", "\"uid\""},
		{"\"owner\": 5", "\"owner\""},
		{"\"id\": \"5\"", "\"id\""},
		{"\"terms\": {\"detach\": 1}", "\"detach\""},
		{"\"terms\": {\"priority\": 1}", "\"priority\""},
		{"\"spec\": {\"cpus\": \"0-1024\"}", "\"cpus\""},
		{"\"spec\": {\"samples\": [{}, {}, {}, {}]}", "\"samples\""},
		{"\"spec\": {\"samples\": [{\"name\": \"sixteen letters.\"}]}", "\"name\""},
		{"\"cgroup\": [256]", "\"cgroup\""},
		{"\"colour\": 1", "the key \"colour\""},
	};

	FOREACH_ELEMENT(test, cases) {
		char json[256];
		struct failure failure;
		int length = snprintf(json, sizeof(json), "{\"version\": 1, \"lease\": {\"request\": {%s}}}",
				      (*test)[0]);

		assert_int_equal(
			saved_lease_read(&(struct buffer){.data = (uint8_t *)json, .size = (size_t)length},
					 &copy, &failure),
			-EBADMSG);
		assert_contains(failure.message, (*test)[1]);
	}
}

TEST(a_cell_never_writes_over_its_value_and_stays_small)
{
	_cleanup_(cell_done) struct cell cell = CELL_NONE;
	unsigned seed = 1;

	assert_ok(cell_create(&cell, "test"));
	for (int i = 0; i < 1000; i++) {
		_cleanup_buffer_ struct buffer value = {0}, read_back = {0};
		_cleanup_(cell_done) struct cell reopened = CELL_NONE;
		size_t size = 1 + (size_t)rand_r(&seed) % 10000;
		struct cell before = cell;
		struct stat st;

		memset(buffer_extend(&value, size), i, size);
		assert_ok(cell_write(&cell, &value));
		assert_true(cell.offset + cell.size <= before.offset ||
			    cell.offset >= before.offset + before.size);
		assert_ok(cell_open(&reopened, cell.fd, &read_back));
		assert_int_equal(read_back.size, size);
		assert_memory_equal(read_back.data, value.data, size);
		assert_ok(fstat(cell.fd, &st));
		assert_in_range(st.st_size, size, 16 + 3 * 10000);
	}
}

TEST(a_parcel_gives_its_fds_in_their_slots_again_and_again)
{
	struct parcel sent = parcel_empty();
	int pipe_fds[2];

	assert_ok(pipe2(pipe_fds, O_CLOEXEC));
	_cleanup_close_ int reader = sent.fds[0] = pipe_fds[0];
	sent.fds[PARCEL_SLOTS - 1] = pipe_fds[1];
	_cleanup_close_ int socket = parcel_wrap(&sent);
	closep(&pipe_fds[1]);

	for (int i = 0; i < 2; i++) {
		_cleanup_(parcel_done) struct parcel received = parcel_empty();
		char byte;

		assert_ok(parcel_unwrap(socket, &received));
		assert_int_equal(received.fds[1], -1);
		assert_ok(write_full(received.fds[PARCEL_SLOTS - 1], "x", 1));
		assert_int_equal(read(received.fds[0], &byte, 1), 1);
	}
	assert_int_equal(parcel_unwrap(reader, &sent), -ENOTSOCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_has_a_key),
		cmocka_unit_test(the_largest_values_and_text_that_is_not_utf8_come_back_whole),
		cmocka_unit_test(a_value_that_does_not_fit_is_refused),
		cmocka_unit_test(a_cell_never_writes_over_its_value_and_stays_small),
		cmocka_unit_test(a_parcel_gives_its_fds_in_their_slots_again_and_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
