/* SPDX-License-Identifier: MIT */
#include "gaps.h"

#include <inttypes.h>
#include <stdarg.h>

#include "frame.h"
#include "text.h"

void gaps_add(struct gaps *gaps, struct loss loss, const char *format, ...)
{
	struct gap_slot *slot = &gaps->slots[2 * loss.cause + loss.possible];
	va_list arguments;

	loss.until = MAX(loss.from, loss.until);
	if (slot->count++ > 0) {
		if (slot->loss.cpu != loss.cpu)
			slot->loss.cpu = SINKD_CPU_ANY;
		slot->loss.from = MIN(slot->loss.from, loss.from);
		slot->loss.until = MAX(slot->loss.until, loss.until);
		slot->loss.bytes += loss.bytes;
		return;
	}

	slot->loss = loss;
	va_start(arguments, format);
	(void)vsnprintf(slot->text, sizeof(slot->text), format, arguments);
	va_end(arguments);
}

static void repeat_lasting(struct gaps *gaps)
{
	if (gaps->lasting && gaps->slots[2 * SINKD_GAP_LEFT_OUT + 1].count == 0)
		gaps_add(gaps, loss_now(SINKD_GAP_LEFT_OUT, true, SINKD_CPU_ANY), "%s", gaps->lasting);
}

void gaps_add_lasting(struct gaps *gaps, const char *text)
{
	if (gaps->lasting)
		return;
	gaps->lasting = text;
	repeat_lasting(gaps);
}

static void put_slot(const struct gap_slot *slot, struct buffer *frames)
{
	char text[GAP_TEXT_MAX + 32];
	struct sinkd_wire_gap gap = {
		.size = sizeof(gap),
		.cause = slot->loss.cause,
		.flags = slot->loss.possible ? SINKD_GAP_POSSIBLE : 0,
		.cpu = slot->loss.cpu,
		.monotonic_nsec = slot->loss.from,
		.duration_nsec = slot->loss.until - slot->loss.from,
		.bytes = slot->loss.bytes,
	};

	text_escape(text, GAP_TEXT_MAX, slot->text);
	if (slot->count > 1)
		text_append(text, sizeof(text), " (%" PRIu64 " times)", slot->count);
	frame_put(frames, SINKD_FRAME_GAP, &gap, sizeof(gap), text);
}

static uint64_t due_at(const struct gap_slot *slot)
{
	return slot->count == 0 || slot->loss.cause == SINKD_GAP_SINK_PAUSE ? UINT64_MAX : slot->quiet_until;
}

void gaps_put(struct gaps *gaps, uint64_t now, bool all, struct buffer *frames)
{
	if (all)
		repeat_lasting(gaps);
	FOREACH_ELEMENT(slot, gaps->slots) {
		if (slot->count == 0 || (!all && now < due_at(slot)))
			continue;
		put_slot(slot, frames);
		slot->count = 0;
		slot->quiet_until = now + GAP_INTERVAL_NSEC;
	}
}

uint64_t gaps_next_due(const struct gaps *gaps)
{
	uint64_t due = UINT64_MAX;

	FOREACH_ELEMENT(slot, gaps->slots)
		due = MIN(due, due_at(slot));
	return due;
}
