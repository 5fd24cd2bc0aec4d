/* SPDX-License-Identifier: MIT */
#include "recording.h"

#include <gelf.h>
#include <sys/mman.h>

#include "fileio.h"
#include "frame.h"
#include "mmap2.h"
#include "text.h"

#define LOAD_ADDRESS 0x400000U
#define RECORD_TIME_CONV 79U

#define promise(condition)                                                                            \
	do {                                                                                          \
		if (!(condition)) {                                                                   \
			(void)fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                      \
		}                                                                                     \
	} while (0)

const struct buffer *program_image(void)
{
	static struct buffer image;

	if (!image.data) {
		_cleanup_close_ int fd = open(PROGRAM, O_RDONLY | O_CLOEXEC);
		size_t size = (size_t)lseek(fd, 0, SEEK_END);

		promise(fd >= 0 && pread_full(fd, buffer_extend(&image, size), size, 0) >= 0);
	}
	return &image;
}

uint64_t label(const char *name)
{
	uint64_t address = 0;
	GElf_Shdr header;
	GElf_Sym symbol;

	(void)elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)program_image()->data, program_image()->size);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
		for (int i = 0;
		     header.sh_type == SHT_SYMTAB && gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (streq(elf_strptr(elf, header.sh_link, symbol.st_name), name))
				address = symbol.st_value;
	(void)elf_end(elf);
	promise(address > 0);
	return address;
}

uint32_t instruction_at(uint64_t address)
{
	uint32_t instruction;

	memcpy(&instruction, program_image()->data + (address - LOAD_ADDRESS), sizeof(instruction));
	return instruction;
}

struct sinkd_tracer recording_tracer(uint32_t cpu, uint32_t trcconfigr, uint32_t trcidr8)
{
	return (struct sinkd_tracer){
		cpu,        SINKD_TRACER_ETE, trcconfigr | 0x841,       0x28000ea1,    0x4100fff0,
		0x40001088, trcidr8,          .trcdevarch = 0x47705a13, .ts_source = 1};
}

struct recording recording_begin(const char *path, uint32_t trcconfigr, uint32_t trcidr8)
{
	struct recording recording = {0};
	struct buffer *stream = &recording.stream;
	struct sinkd_wire_segment segment = {.size = sizeof(segment), .cpus_possible = N_CPUS, .pid = PID};
	struct {
		struct sinkd_wire_event event;
		struct perf_event_attr attr;
	} event = {
		{sizeof(event.event), sizeof(event.attr), .name = "cs_etm"},
		{.size = sizeof(event.attr),
		 .sample_id_all = true,
		 .sample_type =
			 PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU},
	};
	struct {
		struct perf_event_header header;
		uint64_t shift, multiplier, zero;
	} conversion = {{RECORD_TIME_CONV, 0, sizeof(conversion)}, 0, 1, 0};

	frame_put_stream_header(stream);
	size_t start = frame_begin(stream, SINKD_FRAME_SEGMENT);
	buffer_append(stream, &segment, sizeof(segment));
	frame_put(stream, SINKD_SECTION_EVENT, &event, sizeof(event), NULL);
	frame_put(stream, SINKD_SECTION_TIME_CONV, &conversion, sizeof(conversion), NULL);
	for (uint32_t cpu = 0; cpu < N_CPUS; cpu++) {
		struct sinkd_tracer t = recording_tracer(cpu, trcconfigr, trcidr8);
		struct sinkd_wire_tracer wire = {
			sizeof(wire), cpu,       t.kind, cpu + 1,      t.trcconfigr, t.trcidr0, t.trcidr1,
			t.trcidr2,    t.trcidr8, 0,      t.trcdevarch, t.ts_source,  "trbe"};

		frame_put(stream, SINKD_SECTION_TRACER, &wire, sizeof(wire), NULL);
	}
	frame_end(stream, start);
	recording_map(&recording, 0, path, NULL);
	return recording;
}

void recording_map(struct recording *recording, uint64_t time, const char *path, const char *build_id)
{
	struct {
		struct record_mmap2 map;
		char path[512];
		struct sinkd_wire_sample_id sample;
	} record = {
		{{PERF_RECORD_MMAP2, 0, sizeof(record)},
		 PID,
		 PID,
		 LOAD_ADDRESS,
		 0x10000,
		 .protection = PROT_EXEC},
		.sample = {PID, PID, .time = time},
	};

	if (build_id) {
		record.map.header.misc = PERF_RECORD_MISC_MMAP_BUILD_ID;
		record.map.build_id.size = (uint8_t)strlen(build_id);
		memcpy(record.map.build_id.bytes, build_id, record.map.build_id.size);
	}
	text_append(record.path, sizeof(record.path), "%s", path);
	frame_put(&recording->stream, SINKD_FRAME_RECORDS, &record, sizeof(record), NULL);
}

void recording_switch(struct recording *recording, uint64_t time, uint32_t cpu, uint32_t tid)
{
	struct {
		struct perf_event_header header;
		struct sinkd_wire_sample_id sample;
	} record = {{PERF_RECORD_SWITCH, 0, sizeof(record)}, {PID, tid, time, .cpu = cpu}};

	frame_put(&recording->stream, SINKD_FRAME_RECORDS, &record, sizeof(record), NULL);
}

void recording_fork(struct recording *recording, uint64_t time, uint32_t child)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid, parent_tid;
		uint64_t time;
		struct sinkd_wire_sample_id sample;
	} record = {{PERF_RECORD_FORK, 0, sizeof(record)},
		    child,
		    PID,
		    child,
		    PID,
		    time,
		    {PID, PID, .time = time}};

	frame_put(&recording->stream, SINKD_FRAME_RECORDS, &record, sizeof(record), NULL);
}

void recording_chunk(struct recording *recording, uint64_t time, uint32_t cpu)
{
	struct sinkd_wire_chunk chunk = {sizeof(chunk), 1, .aux_size = recording->trace.size,
					 .aux_flags = PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW,
					 .sample = {PID, PID, time, .cpu = cpu}};
	size_t start = frame_begin(&recording->stream, SINKD_FRAME_CHUNK);

	buffer_append(&recording->stream, &chunk, sizeof(chunk));
	buffer_append(&recording->stream, &(struct sinkd_wire_source){cpu, 0x10 + cpu},
		      sizeof(struct sinkd_wire_source));
	buffer_append(&recording->stream, recording->trace.data, recording->trace.size);
	frame_end(&recording->stream, start);
	recording->trace.size = 0;
}

void recording_gap(struct recording *recording)
{
	struct sinkd_wire_gap gap = {sizeof(gap), SINKD_GAP_RING_FULL, .cpu = SINKD_CPU_ANY};

	frame_put(&recording->stream, SINKD_FRAME_GAP, &gap, sizeof(gap), NULL);
}

int recording_finish(struct recording *recording)
{
	struct sinkd_wire_end end = {sizeof(end), .reason = SINKD_REASON_TARGET_EXITED};
	int fd = memfd_create("stream", MFD_CLOEXEC);

	frame_put(&recording->stream, SINKD_FRAME_END, &end, sizeof(end), NULL);
	promise(fd >= 0 && pwrite_full(fd, recording->stream.data, recording->stream.size, 0) >= 0);
	buffer_done(&recording->stream);
	buffer_done(&recording->trace);
	return fd;
}

void put_sync(struct recording *recording)
{
	put_bytes(recording, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x01, 0x00);
}

void put_address(struct recording *recording, uint8_t header, uint64_t address)
{
	put_bytes(recording, header, address >> 2 & 0x7f, address >> 9 & 0x7f);
	for (unsigned shift = 16; shift < 64; shift += 8)
		put_bytes(recording, (uint8_t)(address >> shift));
}

void put_timestamp(struct recording *recording, uint64_t time)
{
	put_bytes(recording, 0x02);
	for (unsigned i = 0; i < 8; i++, time >>= 7)
		put_bytes(recording, (uint8_t)(time | 0x80));
	put_bytes(recording, (uint8_t)time);
}

void put_start(struct recording *recording, uint64_t address, uint32_t tid, uint64_t time)
{
	put_bytes(recording, 0x04);
	put_address(recording, 0x85, address);
	put_bytes(recording, tid > 0 ? 0xb0 : 0x30);
	buffer_append(&recording->trace, &tid, tid > 0 ? sizeof(tid) : 0);
	if (time > 0)
		put_timestamp(recording, time);
}

void put_atoms(struct recording *recording, const char *atoms)
{
	for (; *atoms; atoms++)
		put_bytes(recording, *atoms == 'E' ? 0xf7 : 0xf6);
}

void put_target(struct recording *recording, uint64_t address)
{
	put_atoms(recording, "E");
	put_address(recording, 0x9d, address);
}

void put_exception(struct recording *recording, unsigned number, uint64_t address)
{
	put_bytes(recording, 0x06, (uint8_t)(number << 1 | 1));
	put_address(recording, 0x9d, address);
}

struct watched_thread {
	uint64_t time;
	uint64_t instructions;
	uint32_t depth;
};

struct watcher {
	struct buffer threads;
	sinkd_trace_fn callback;
	void *userdata;
};

static void watch(const struct sinkd_trace_event *event, void *userdata)
{
	struct watcher *watcher = userdata;

	while (ARRAY_COUNT(struct watched_thread, &watcher->threads) <= event->thread->index)
		buffer_append(&watcher->threads, &(struct watched_thread){0}, sizeof(struct watched_thread));

	struct watched_thread *thread =
		&ARRAY_ITEMS(struct watched_thread, &watcher->threads)[event->thread->index];
	thread->depth += event->type == SINKD_TRACE_ENTER;
	promise(event->depth == thread->depth && event->time_nsec >= thread->time);
	promise(event->type == SINKD_TRACE_GAP ? event->problem && event->depth == 0 : event->depth > 0);
	promise(event->type == SINKD_TRACE_ENTER ? event->to.function : event->from.function);
	thread->depth -= event->type == SINKD_TRACE_LEAVE;
	thread->time = event->time_nsec;
	if (event->type == SINKD_TRACE_RANGE)
		thread->instructions += (event->to.address - event->from.address) / 4 + 1;
	if (watcher->callback)
		watcher->callback(event, watcher->userdata);
}

static void check_profile(struct sinkd_decoder *decoder, const struct sinkd_thread *thread,
			  uint64_t instructions)
{
	struct sinkd_profile *profile;
	uint64_t sum = 0;

	promise(sinkd_decoder_get_profile(decoder, thread, &profile, NULL) == 0);
	for (size_t i = 0; i < profile->n_functions; i++) {
		const struct sinkd_function_counts *counts = profile->functions[i];

		promise(text_is_printable(counts->function->name) &&
			counts->nodes[0]->function == counts->function);
		promise(counts->self_instructions <= counts->total_instructions &&
			counts->total_instructions <= instructions);
		sum += counts->self_instructions;
	}
	promise(sum == instructions && profile->root->total_instructions == instructions);
	sinkd_profile_free(profile);
}

int decode_checked(struct sinkd_decoder *decoder, sinkd_trace_fn callback, void *userdata,
		   struct sinkd_error *error)
{
	const struct sinkd_decode_status *status = sinkd_decoder_get_status(decoder);
	struct watcher watcher = {.callback = callback, .userdata = userdata};
	int r;

	sinkd_decoder_set_callback(decoder, ~0U, watch, &watcher);
	while ((r = sinkd_decoder_step(decoder, error)) > 0)
		continue;
	promise(r == 0 ||
		(error->code == r && error->message[0] != '\0' && text_is_printable(error->message)));

	promise(status->n_threads == ARRAY_COUNT(struct watched_thread, &watcher.threads));
	for (size_t i = 0; i < status->n_threads; i++) {
		const struct watched_thread *thread =
			&ARRAY_ITEMS(struct watched_thread, &watcher.threads)[i];

		promise(thread->depth == 0 && thread->instructions == status->threads[i]->instructions);
		promise(text_is_printable(status->threads[i]->name));
		check_profile(decoder, status->threads[i], thread->instructions);
	}
	for (size_t i = 0; i < status->n_problems; i++)
		promise(status->problems[i]->message[0] != '\0' &&
			text_is_printable(status->problems[i]->message));
	check_profile(decoder, NULL, status->instructions);
	buffer_done(&watcher.threads);
	return r;
}
