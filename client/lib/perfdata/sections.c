/* SPDX-License-Identifier: MIT */
#include "sections.h"

#include <time.h>

#include "fileio.h"

#define STRING_ALIGN 64U
#define CLOCK_DATA_VERSION 1U
struct contents {
	const struct file_head *head;
	const struct binaries *binaries;
	const struct buffer *index;
	struct file_attr attrs[EVENTS_MAX];
	struct file_origin origin; /* zeros if the file has none */
	struct buffer command_line;
};

static void contents_done(struct contents *contents)
{
	buffer_done(&contents->command_line);
}

static int contents_read(int fd, struct contents *contents)
{
	const struct file_head *head = contents->head;
	struct buffer *words = &contents->command_line;

	int r = pread_full(fd, contents->attrs, head->header.attrs.size, head->header.attrs.offset);
	if (r < 0 || head->notes.origin_size < sizeof(contents->origin))
		return r;

	size_t size = head->notes.origin_size - sizeof(contents->origin);
	r = pread_full(fd, &contents->origin, sizeof(contents->origin), file_origin_offset(head));
	if (r < 0 || size == 0)
		return r;
	if (!buffer_extend(words, size))
		return -ENOMEM;
	return pread_full(fd, words->data, size, file_origin_offset(head) + sizeof(contents->origin));
}

static void put_u32(struct buffer *buffer, size_t value)
{
	buffer_append(buffer, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static void put_string(struct buffer *buffer, const char *text, size_t size_max)
{
	size_t length = strnlen(text, size_max);
	size_t size = align_up(length + 1, STRING_ALIGN);

	put_u32(buffer, size);
	uint8_t *room = buffer_extend(buffer, size);
	if (room)
		memcpy(memset(room, 0, size), text, length);
}

static void put_build_ids(const struct contents *contents, struct buffer *buffer)
{
	for (const struct binary *binary = contents->binaries->first; binary; binary = binary->next) {
		size_t length = strlen(binary->path) + 1;
		struct build_id_entry entry = {
			.header.misc = MISC_BUILD_ID_SIZE |
				       (binary->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
			.header.size = (uint16_t)align_up(sizeof(entry) + length, sizeof(uint64_t)),
			.pid = -1,
			.size = binary->id.size,
		};

		if (!contents->binaries->listed || binary->id.size == 0)
			continue;
		memcpy(entry.bytes, binary->id.bytes, sizeof(entry.bytes));
		buffer_append(buffer, &entry, sizeof(entry));
		buffer_append(buffer, binary->path, length);
		buffer_align(buffer, sizeof(uint64_t));
	}
}

/* perf prints the host name and the command line as they are, so control characters are escaped here. */
static void put_printable(struct buffer *buffer, const char *text, size_t size_max)
{
	_cleanup_free_ char *raw = strndup(text, size_max);
	size_t size = raw ? strlen(raw) * strlen("\\xNN") + 1 : 1;
	_cleanup_free_ char *escaped = malloc(size);

	if (raw && escaped)
		put_string(buffer, text_escape(escaped, size, raw), size);
	else
		buffer->error = -ENOMEM;
}

static void put_host_name(const struct contents *contents, struct buffer *buffer)
{
	if (contents->origin.host_name[0] != '\0')
		put_printable(buffer, contents->origin.host_name, sizeof(contents->origin.host_name));
}

static void put_release(const struct contents *contents, struct buffer *buffer)
{
	put_printable(buffer, contents->head->notes.release, sizeof(contents->head->notes.release));
}

static void put_architecture(_unused_ const struct contents *contents, struct buffer *buffer)
{
	put_string(buffer, "aarch64", sizeof("aarch64"));
}

static void put_cpu_counts(const struct contents *contents, struct buffer *buffer)
{
	put_u32(buffer, contents->head->notes.cpus_possible);
	put_u32(buffer, contents->head->notes.cpus_online);
}

static void put_command_line(const struct contents *contents, struct buffer *buffer)
{
	const char *words = (const char *)contents->command_line.data;
	size_t size = contents->command_line.size;
	size_t count = 0;

	for (size_t at = 0; at < size; at++)
		count += words[at] == '\0';
	if (count > 0)
		put_u32(buffer, count);
	for (size_t at = 0; count > 0; count--, at += strlen(words + at) + 1)
		put_printable(buffer, words + at, size - at);
}

static void put_events(const struct contents *contents, struct buffer *buffer)
{
	const struct recovery_notes *notes = &contents->head->notes;

	put_u32(buffer, file_event_count(contents->head));
	put_u32(buffer, FILE_ATTR_SIZE);
	for (size_t i = 0; i < file_event_count(contents->head); i++) {
		buffer_append(buffer, contents->attrs[i].attr, FILE_ATTR_SIZE);
		put_u32(buffer, 1);
		put_printable(buffer, notes->event_names[i], sizeof(notes->event_names[i]));
		put_u64(buffer, EVENT_ID(i));
	}
}

static void put_index(const struct contents *contents, struct buffer *buffer)
{
	put_u64(buffer, contents->index->size / sizeof(struct file_section));
	buffer_append(buffer, contents->index->data, contents->index->size);
}

static void put_clocks(const struct contents *contents, struct buffer *buffer)
{
	if (contents->origin.realtime_nsec == 0)
		return;
	put_u32(buffer, CLOCK_DATA_VERSION);
	put_u32(buffer, CLOCK_MONOTONIC);
	put_u64(buffer, contents->origin.realtime_nsec);
	put_u64(buffer, contents->origin.monotonic_nsec);
}

/* In the order of perf's HEADER_* numbers. A feature that appends nothing is left out. */
static const struct feature {
	unsigned number;
	void (*put)(const struct contents *contents, struct buffer *buffer);
} features[] = {
	{FEATURE_BUILD_ID, put_build_ids},
	{3, put_host_name},
	{4, put_release},
	{6, put_architecture},
	{7, put_cpu_counts},
	{11, put_command_line},
	{12, put_events},
	{18, put_index},
	{29, put_clocks},
};

int sections_write(int fd, uint64_t offset, struct file_head *head, const struct binaries *binaries,
		   const struct buffer *index)
{
	_cleanup_(contents_done) struct contents contents = {
		.head = head, .binaries = binaries, .index = index};
	_cleanup_buffer_ struct buffer bodies = {0};
	struct file_section table[ELEMENTSOF(features)];
	size_t count = 0;

	int r = contents_read(fd, &contents);
	if (r < 0)
		return r;

	FOREACH_ELEMENT(feature, features) {
		size_t start = bodies.size;

		feature->put(&contents, &bodies);
		if (bodies.size == start)
			continue;
		table[count++] = (struct file_section){start, bodies.size - start};
		head->header.features[0] |= UINT64_C(1) << feature->number;
	}

	uint64_t bodies_offset = offset + count * sizeof(*table);
	for (size_t i = 0; i < count; i++)
		table[i].offset += bodies_offset;
	r = bodies.error < 0 ? bodies.error : pwrite_full(fd, table, count * sizeof(*table), offset);
	return r < 0 ? r : pwrite_full(fd, bodies.data, bodies.size, bodies_offset);
}

int sections_find_end(int fd, const struct file_head *head, uint64_t *ret)
{
	const struct file_header *header = &head->header;
	uint64_t count = (uint64_t)__builtin_popcountll(header->features[0]);
	struct file_section last;

	if (header->data.size == 0 || count == 0)
		return -ENODATA;

	int r = pread_full(fd, &last, sizeof(last),
			   header->data.offset + header->data.size + (count - 1) * sizeof(last));
	if (r >= 0)
		*ret = last.offset + last.size;
	return r;
}
