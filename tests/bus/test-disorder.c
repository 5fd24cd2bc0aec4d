/* SPDX-License-Identifier: MIT */
/*
 * Clients call at random without waiting, while workers fail and targets go. Whatever the order, each call
 * is answered, each stream ends, no trace goes missing without a gap, and nothing is left behind.
 * SINKD_TEST_SEED picks other choices.
 */
#include "harness.h"

#define ACTORS 4
#define ROUNDS 12
#define STEPS 250
#define PICK(array) (array)[below(ELEMENTSOF(array))]

struct errand {
	struct pending *pending;
	struct client *client;
	const char *method;
};

static struct client *actors[ACTORS];
static struct errand errands[STEPS];
static struct stream *streams[STEPS];
static const char *leases[ACTORS]; /* the newest of each */
static size_t n_errands, n_streams;
static unsigned seed, n_windows, n_excused;

static unsigned below(size_t limit)
{
	return (unsigned)((size_t)rand_r(&seed) % limit);
}

static void settle_errand(struct errand *errand)
{
	if (!errand->pending)
		return;

	sd_bus_message *reply = finish(TAKE_PTR(errand->pending));
	const char *text = describe(reply);
	if (strstr(text, "NoReply") || strstr(text, "Timeout") || strstr(text, "ServiceUnknown"))
		fail_msg("%s got %s", errand->method, text);
	if (sd_bus_message_has_signature(reply, "h"))
		streams[n_streams++] = stream_begin(stream_from(reply));
	for (size_t i = 0; i < ACTORS; i++)
		if (sd_bus_message_has_signature(reply, "o") && actors[i] == errand->client)
			leases[i] = text;
}

static void send_errand(struct client *client, const char *path, const char *method, const char *options)
{
	struct errand *errand = &errands[n_errands++];

	*errand = (struct errand){begin(new_call(client, path, method, options)), client, method};
	if (options || below(2))
		settle_errand(errand);
}

static void acquire_something(struct client *client)
{
	static const char *const places[] = {"cpus=0", "cpus=0", "cpus=2", "cpus=0-3"};
	static const char *const waits[] = {"", "wait-usec=infinity", "wait-usec=20ms"};
	static const char *const manners[] = {
		"",      "priority=background", "priority=background", "detach",
		"share", "flight-size=4K",      "max-bytes=2K",        "duration-usec=30ms"};
	const char *place = PICK(places), *wait = PICK(waits), *manner = PICK(manners),
		   *start = below(3) ? "start" : "";

	send_errand(client, MANAGER, "Acquire",
		    format("pid=%d %s %s %s %s", PICK(actors)->pid, place, wait, manner, start));
}

static void replace_actor(size_t index)
{
	for (size_t i = 0; i < n_errands; i++)
		if (errands[i].client == actors[index])
			errands[i].pending = NULL;
	disconnect(actors[index]);
	end_process(actors[index]);
	actors[index] = connect_as(ALICE);
}

static void take_a_step(void)
{
	static const char *const methods[] = {"Start", "Start",   "Start",   "Stop",  "Stop",
					      "Renew", "Release", "Discard", "Leave", "GetDetails"};
	static const enum cue_kind cues[] = {CUE_WRITE, CUE_WRITE, CUE_WRITE,       CUE_GAP,       CUE_CRASH,
					     CUE_BUSY,  CUE_EXIT,  CUE_TARGET_GONE, CUE_TORN_FRAME};
	static const enum cue_kind openings[] = {CUE_NOTHING, CUE_NOTHING, CUE_NOTHING,
						 CUE_NOTHING, CUE_CRASH,   CUE_BUSY};
	unsigned index = below(ACTORS), choice = below(100);
	struct client *actor = actors[index];

	if (choice < 22 || !leases[index])
		acquire_something(actor);
	else if (choice < 62)
		send_errand(actor, leases[index], PICK(methods), NULL);
	else if (choice < 76)
		send_errand(actor, leases[index], below(4) ? "OpenStream" : "Snapshot", "");
	else if (choice < 91)
		(void)try_cue_worker(actor, (struct cue){PICK(cues), 2, 700});
	else if (choice < 95)
		cue_opening(actor, (struct cue){.kind = PICK(openings)});
	else if (choice < 96)
		make_undumpable(actor);
	else
		replace_actor(index);
}

/*
 * A window that began must stop, or a gap must say why not. A reader that leaves, or is sent away, sees
 * neither.
 */
static void check_story(const char *story)
{
	bool open = false;

	assert_contains(story, "end:");
	for (char *rest = keep(strdup(story)), *word; (word = strsep(&rest, " "));) {
		bool excuse = streq(word, "gap:capture-failed") || streq(word, "gap:withheld");

		if (open &&
		    (streq(word, "start") || streq(word, "segment") ||
		     (strstr(word, "end:") && !streq(word, "end:") && !streq(word, "end:access-lost"))))
			fail_msg("trace was lost silently: %s", story);
		n_windows += streq(word, "start");
		n_excused += open && excuse;
		open = streq(word, "start") || (open && !excuse && !streq(word, "stop"));
	}
}

static void play_a_round(void)
{
	n_errands = n_streams = 0;
	for (size_t i = 0; i < ACTORS; i++) {
		actors[i] = connect_as(ALICE);
		leases[i] = NULL;
	}
	for (int i = 0; i < STEPS; i++)
		take_a_step();
	for (size_t i = 0; i < n_errands; i++)
		settle_errand(&errands[i]);

	FOREACH_ELEMENT(actor, actors) {
		disconnect(*actor);
		end_process(*actor);
	}
	for (size_t i = 0; i < n_streams; i++)
		check_story(stream_finish(streams[i]));
}

TEST(any_order_of_events)
{
	seed = (unsigned)number(getenv("SINKD_TEST_SEED") ?: "1");
	world_start(
		"split",
		"\"leases\": 12, \"readers\": 999, \"memory\": \"unlimited\", \"retention-time\": \"100ms\"");
	unsigned idle_fds = broker_count_fds();

	for (int i = 0; i < ROUNDS; i++)
		play_a_round();
	await(broker_count_fds() == idle_fds);
	print_message("%u windows, of which %u ended in a gap.\n", n_windows, n_excused);
	assert_true(n_windows > 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(any_order_of_events),
	};

	select_tests(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
