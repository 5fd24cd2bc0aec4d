/* SPDX-License-Identifier: MIT */
#include "delivery.h"

#define CATCH_UP_MIN MIB

static uint64_t catch_up_max(const struct delivery_setup *setup)
{
	return MAX(setup->capacity / 8, CATCH_UP_MIN);
}

uint64_t delivery_memory_max(const struct delivery_setup *setup)
{
	return add_saturating(setup->capacity, 2 * catch_up_max(setup));
}

int delivery_init(struct delivery *delivery, struct event_base *loop, const struct delivery_setup *setup,
		  void (*reader_finished)(struct delivery *))
{
	*delivery = (struct delivery){.loop = loop, .setup = *setup, .reader_finished = reader_finished};
	TAILQ_INIT(&delivery->readers);
	snapshots_init(&delivery->snapshots);

	/* Trace only passes through this kind of log. The others keep it, so they spare memory. */
	enum log_pages pages = setup->retention == RETAIN_UNREAD ? LOG_PAGES_HUGE : LOG_PAGES_ORDINARY;
	return log_new(catch_up_max(setup), pages, &delivery->log);
}

int delivery_resume(struct delivery *delivery, int log_fd, int checkpoint_fd)
{
	struct log *log;

	int r = log_reopen(log_fd, checkpoint_fd, catch_up_max(&delivery->setup), &log);
	if (r < 0)
		return r;
	log_free(delivery->log);
	delivery->log = log;
	delivery_update(delivery);
	return 0;
}

int delivery_resume_kept(struct delivery *delivery, int log_fd, uint32_t trigger,
			 const struct sinkd_wire_trigger *cause, const struct snapshot_payer *payer)
{
	struct log *log;

	return log_reopen(log_fd, -1, catch_up_max(&delivery->setup), &log)
		       ?: snapshots_adopt(&delivery->snapshots, trigger, cause, log, payer);
}

void delivery_done(struct delivery *delivery)
{
	TAILQ_FOREACH_SAFE(reader, &delivery->readers, link)
		reader_free(reader);
	snapshots_done(&delivery->snapshots);
	log_free(delivery->log);
	*delivery = (struct delivery){0};
}

static bool flight_can_spare(const struct delivery *delivery, const struct log_frame *oldest)
{
	uint64_t head = log_head(delivery->log).offset, wanted = delivery->setup.flight_size;

	/* The newest chunk may end in a crash, so it stays whatever its size. */
	if (oldest->end.offset > log_newest_chunk(delivery->log))
		return false;
	return head - oldest->end.offset >= wanted || (head - oldest->start.offset) / 2 > wanted;
}

static bool should_drop(const struct delivery *delivery, const struct log_frame *oldest)
{
	const struct reader *reader;

	if (log_head(delivery->log).offset - oldest->start.offset > delivery->setup.capacity)
		return true;
	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (reader->log == delivery->log && reader_needs(reader, oldest->end.offset))
			return false;

	if (delivery->setup.retention == RETAIN_FLIGHT)
		return flight_can_spare(delivery, oldest);
	if (delivery->setup.retention == RETAIN_BACKLOG)
		return false;
	/*
	 * A frame is dropped only once a reader of the whole stream has passed it. That a snapshot or a
	 * sharer has is not enough, since the owner may not have begun to read.
	 */
	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (reader->state == READER_FOLLOWING && reader->setup.start == READER_FROM_OLDEST)
			return true;
	return false;
}

static void trim(struct delivery *delivery)
{
	struct log_frame oldest;
	struct reader *reader;

	while (log_peek_oldest(delivery->log, &oldest) == 0 && should_drop(delivery, &oldest)) {
		TAILQ_FOREACH(reader, &delivery->readers, link)
			if (reader->log == delivery->log)
				reader_give_up(reader, &oldest);
		log_drop_oldest(delivery->log, &oldest);
	}
}

/* A gapless session waits for one reader, the first, so that later ones cannot slow the target. */
static void announce_room(const struct delivery *delivery)
{
	const struct reader *reader;

	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (reader->state == READER_FOLLOWING) {
			log_set_room(delivery->log, add_saturating(reader->offset, delivery->setup.capacity),
				     reader->taken);
			return;
		}
	log_set_room(delivery->log, UINT64_MAX, 0);
}

static bool is_being_read(const struct delivery *delivery, const struct snapshot *snapshot)
{
	const struct reader *reader;

	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (reader->log == snapshot->log)
			return true;
	return false;
}

static void tidy(struct delivery *delivery)
{
	trim(delivery);
	TAILQ_FOREACH_SAFE(reader, &delivery->readers, link)
		if (reader->state == READER_DONE) {
			TAILQ_REMOVE(&delivery->readers, reader, link);
			reader_free(reader);
		}
	TAILQ_FOREACH_SAFE(snapshot, &delivery->snapshots.all, link)
		if (snapshot->discarded && !is_being_read(delivery, snapshot))
			snapshots_remove(&delivery->snapshots, snapshot);
	announce_room(delivery);
}

static void on_reader_progressed(struct reader *reader)
{
	struct delivery *delivery = reader->delivery;

	if (reader->state >= READER_LINGERING)
		delivery->reader_finished(delivery);
	tidy(delivery);
}

/* Without an end, the reader follows the log. */
static int open_reader(struct delivery *delivery, const struct log *log, const struct reader_setup *setup,
		       const struct stream_end *end)
{
	struct reader *reader;
	int fd;

	int r = reader_new(delivery->loop, log, setup, delivery->setup.retention == RETAIN_FLIGHT, &reader,
			   &fd);
	if (r < 0)
		return r;

	reader->delivery = delivery;
	reader->progressed = on_reader_progressed;
	TAILQ_INSERT_TAIL(&delivery->readers, reader, link);
	if (end)
		reader_finish(reader, end);
	delivery_update(delivery);
	return fd;
}

int delivery_open_stream(struct delivery *delivery, const struct reader_setup *setup, bool snapshot)
{
	bool ends = snapshot || delivery->end.reason != SINKD_REASON_NONE;

	return open_reader(delivery, delivery->log, setup, ends ? &delivery->end : NULL);
}

int delivery_open_kept(struct delivery *delivery, const struct reader_setup *setup,
		       const struct snapshot *snapshot)
{
	return open_reader(delivery, snapshot->log, setup, &(struct stream_end){0});
}

void delivery_discard_kept(struct delivery *delivery, struct snapshot *snapshot)
{
	snapshot->discarded = true;
	tidy(delivery);
}

void delivery_update(struct delivery *delivery)
{
	struct reader *reader;

	TAILQ_FOREACH(reader, &delivery->readers, link)
		reader_pump(reader);
	tidy(delivery);
}

void delivery_finish(struct delivery *delivery, const struct caller *caller, const struct stream_end *end)
{
	struct reader *reader;

	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (!caller || reader->setup.caller == caller)
			reader_finish(reader, end);
	delivery_update(delivery);
}

void delivery_close(struct delivery *delivery, enum sinkd_reason reason, const char *message)
{
	delivery->end = (struct stream_end){.reason = reason, .message = message};
	delivery_finish(delivery, NULL, &delivery->end);
}

enum sinkd_completeness delivery_completeness(const struct delivery *delivery)
{
	struct totals totals = log_head(delivery->log).totals;
	bool ended_empty = delivery->end.reason != SINKD_REASON_NONE && totals.bytes == 0;

	return ended_empty ? SINKD_GAPS : totals_completeness(&totals);
}

void delivery_cut_others(struct delivery *delivery, uid_t uid)
{
	struct reader *reader;

	/*
	 * A pipe that is still on its way through the bus stays, so that it goes on counting against the
	 * limit.
	 */
	TAILQ_FOREACH(reader, &delivery->readers, link)
		if (caller_uid(reader->setup.caller) != uid && reader->received)
			reader->state = READER_DONE;
	tidy(delivery);
}

void delivery_count(const struct delivery *delivery, const struct caller *caller,
		    struct reader_census *census)
{
	struct reader *reader;

	TAILQ_FOREACH(reader, &delivery->readers, link) {
		census->readers++;
		census->unsent += reader->state < READER_LINGERING;
		if (caller && !reader->received) {
			census->unreceived++;
			census->unreceived_of_caller += reader->setup.caller == caller;
			census->unreceived_of_uid += caller_uid(reader->setup.caller) == caller_uid(caller);
		}
	}
}
