/* SPDX-License-Identifier: MIT */
#include "fields.h"

#include <limits.h>

#include "cpuset.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer is widened by appending zero bytes");

#define FIELDS_FOREACH(field, table) for (const struct field *field = (table); (field)->key; (field)++)

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static uint64_t load(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

static size_t count_items(const struct field *array, const uint8_t *structure)
{
	size_t item_size = array->inner->size, count = array->size / item_size;

	if (array->count_offset != FIELD_UNCOUNTED)
		return load(structure + array->count_offset, sizeof(size_t));
	while (count > 0 && is_zero(structure + array->offset + (count - 1) * item_size, item_size))
		count--;
	return count;
}

static json_t *write_value(const struct field *field, const uint8_t *structure);

static json_t *write_items(const struct field *item, const uint8_t *items, size_t count)
{
	json_auto_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		if (json_array_append_new(list, write_value(item, items + i * item->size)) < 0)
			return NULL;
	return json_incref(list);
}

static const struct field *const text_byte = ITEM(char, AS(UNSIGNED));

static json_t *write_value(const struct field *field, const uint8_t *structure)
{
	const uint8_t *member = structure + field->offset;

	switch (field->kind) {
	case FIELD_UNSIGNED:
		return json_integer((json_int_t)load(member, field->size));
	case FIELD_INT:
		return json_integer((int)load(member, sizeof(int)));
	case FIELD_FLAG:
		return json_boolean(*member);
	case FIELD_TEXT:
		return json_string((const char *)member)
			       ?: write_items(text_byte, member, strlen((const char *)member));
	case FIELD_ENUM:
		return json_string(field->name_of((unsigned)load(member, field->size)));
	case FIELD_CPUS:
		return json_string(CPUSET_TEXT((const struct cpuset *)member));
	case FIELD_OBJECT:
		return fields_to_json(field->inner, member);
	default:
		return write_items(field->inner, member, count_items(field, structure));
	}
}

static bool is_left_out(const struct field *field, const uint8_t *structure)
{
	if (field->kind == FIELD_ARRAY)
		return count_items(field, structure) == 0;
	/* Which name has the value 0 is the source's own affair. */
	return field->kind != FIELD_ENUM && is_zero(structure + field->offset, field->size);
}

json_t *fields_to_json(const struct field *table, const void *structure)
{
	json_auto_t *object = json_object();

	FIELDS_FOREACH(field, table)
	if (!is_left_out(field, structure) &&
	    json_object_set_new(object, field->key, write_value(field, structure)) < 0)
		return NULL;
	return json_incref(object);
}

static bool read_integer(const struct field *field, const json_t *json, uint8_t *member)
{
	json_int_t value = json_integer_value(json);
	bool fits = field->kind == FIELD_INT
			    ? value >= INT_MIN && value <= INT_MAX
			    : field->size == sizeof(value) || (uint64_t)value >> field->size * CHAR_BIT == 0;

	memcpy(member, &value, field->size);
	return json_is_integer(json) && fits;
}

static bool read_text(const json_t *json, uint8_t *text, size_t size)
{
	if (json_is_string(json) && json_string_length(json) < size) {
		memcpy(text, json_string_value(json), json_string_length(json));
		return true;
	}

	bool valid = json_is_array(json) && json_array_size(json) < size;
	for (size_t i = 0; valid && i < json_array_size(json); i++)
		valid = read_integer(text_byte, json_array_get(json, i), text + i);
	return valid;
}

static bool read_enum(const struct field *field, const char *name, uint8_t *member)
{
	for (unsigned value = 0; name && value < field->n_names; value++)
		if (streq(field->name_of(value), name)) {
			memcpy(member, &value, field->size);
			return true;
		}
	return false;
}

static int read_value(const struct field *field, const char *key, json_t *json, uint8_t *structure,
		      struct failure *failure)
{
	uint8_t *member = structure + field->offset;
	size_t count = json_array_size(json);
	bool valid;

	switch (field->kind) {
	case FIELD_UNSIGNED:
	case FIELD_INT:
		valid = read_integer(field, json, member);
		break;
	case FIELD_FLAG:
		*member = json_is_true(json);
		valid = json_is_boolean(json);
		break;
	case FIELD_TEXT:
		valid = read_text(json, member, field->size);
		break;
	case FIELD_ENUM:
		valid = read_enum(field, json_string_value(json), member);
		break;
	case FIELD_CPUS:
		valid = json_is_string(json) &&
			cpuset_parse(json_string_value(json), (struct cpuset *)member) == 0;
		break;
	case FIELD_OBJECT:
		if (json_is_object(json))
			return fields_from_json(field->inner, json, member, failure);
		valid = false;
		break;
	default:
		valid = json_is_array(json) && count <= field->size / field->inner->size;
		for (size_t i = 0; valid && i < count; i++)
			if (read_value(field->inner, key, json_array_get(json, i),
				       member + i * field->inner->size, failure) < 0)
				return failure->error;
		if (valid && field->count_offset != FIELD_UNCOUNTED)
			memcpy(structure + field->count_offset, &count, sizeof(count));
	}
	return valid ? 0 : fail(failure, -EBADMSG, "\"%s\" has a value that this sinkd does not know", key);
}

int fields_from_json(const struct field *table, json_t *object, void *structure, struct failure *failure)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		const struct field *field = table;

		while (field->key && !streq(field->key, key))
			field++;
		if (!field->key)
			return fail(failure, -EBADMSG, "this sinkd does not know the key \"%.64s\"", key);
		int r = read_value(field, key, value, structure, failure);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool value_equal(const struct field *field, const uint8_t *a, const uint8_t *b)
{
	if (field->kind == FIELD_OBJECT)
		return fields_equal(field->inner, a + field->offset, b + field->offset);
	if (field->kind != FIELD_ARRAY)
		return memcmp(a + field->offset, b + field->offset, field->size) == 0;

	size_t count = count_items(field, a);
	bool equal = count == count_items(field, b);
	for (size_t i = 0, at = field->offset; equal && i < count; i++, at += field->inner->size)
		equal = value_equal(field->inner, a + at, b + at);
	return equal;
}

bool fields_equal(const struct field *table, const void *a, const void *b)
{
	FIELDS_FOREACH(field, table)
	if (!value_equal(field, a, b))
		return false;
	return true;
}
