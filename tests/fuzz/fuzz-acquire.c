/* SPDX-License-Identifier: MIT */
/*
 * Acquire's options, from a bus message to a claim. The bus only passes on messages that are well formed,
 * so the input is words to build one from: a machine's number, then KEY TYPE VALUE for each option. An
 * array's items end at ";", as do a nested dictionary's entries.
 */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "claim.h"
#include "fixture.h"
#include "options.h"
#include "resolve.h"

static const char *const machines[] = {FIXTURE("shared"), FIXTURE("clusters"), FIXTURE("juno"),
				       FIXTURE("uneven"), FIXTURE("trbe"),     FIXTURE("none")};
static struct topology *topologies[ELEMENTSOF(machines)];
static struct task self;
static sd_bus *bus;
static int fds[2]; /* a socket and a regular file */
static char *words;

static void set_up(void)
{
	int pair[2];

	for (size_t i = 0; i < ELEMENTSOF(machines); i++)
		require(topology_new(machines[i], &topologies[i]) == 0);
	require(task_from_tid(getpid(), &self) == 0);

	/* A message can hold fds only once its connection has agreed to that. */
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	require(dprintf(pair[1], "DATA\r\nOK %032d\r\nAGREE_UNIX_FD\r\n", 1) > 0);
	require(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, pair[0], pair[0]) >= 0 && sd_bus_start(bus) >= 0);
	require(sd_bus_can_send(bus, 'h') > 0);
	fds[0] = pair[1];
	fds[1] = memfd_create("program", 0);
}

/* NULL at the end of the input. */
static const char *next_word(void)
{
	const char *word = strsep(&words, " \n");

	return word && *word == '\0' && !words ? NULL : word;
}

static const char *next_item(void)
{
	const char *word = next_word();

	return word && !streq(word, ";") ? word : NULL;
}

static int append_basic(sd_bus_message *message, char type, const char *word)
{
	uint64_t number = strtoull(word, NULL, 0);

	switch (type) {
	case 't':
		return sd_bus_message_append(message, "t", number);
	case 'u':
		return sd_bus_message_append(message, "u", (uint32_t)number);
	case 'b':
		return sd_bus_message_append(message, "b", number != 0);
	case 'h':
		return sd_bus_message_append(message, "h", fds[number % 2]);
	default:
		return sd_bus_message_append(message, "s", word);
	}
}

static int append_dictionary(sd_bus_message *message, unsigned depth);

static int append_value(sd_bus_message *message, const char *type, unsigned depth)
{
	if (type[0] != 'a')
		return append_basic(message, type[0], next_word() ?: "");

	int r = sd_bus_message_open_container(message, 'a', type + 1);
	for (const char *item; r >= 0 && (item = next_item());)
		if (streq(type, "aa{sv}"))
			r = append_dictionary(message, depth + 1); /* the item only opens it, as "{" */
		else if (streq(type, "a{st}"))
			r = sd_bus_message_append(message, "{st}", item,
						  (uint64_t)strtoull(next_word() ?: "", NULL, 0));
		else
			r = append_basic(message, type[1], item);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_dictionary(sd_bus_message *message, unsigned depth)
{
	int r = depth > 4 ? -E2BIG : sd_bus_message_open_container(message, 'a', "{sv}");

	for (const char *key, *type; r >= 0 && (key = next_item()) && (type = next_word());)
		if (sd_bus_message_open_container(message, 'e', "sv") < 0 ||
		    sd_bus_message_append(message, "s", key) < 0 ||
		    sd_bus_message_open_container(message, 'v', type) < 0 ||
		    append_value(message, type, depth) < 0 || sd_bus_message_close_container(message) < 0 ||
		    sd_bus_message_close_container(message) < 0)
			r = -EINVAL;
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static void check_spec(const struct spec *spec, const struct topology *topology)
{
	struct claim claim;

	require(spec->user || spec->kernel);
	require((uint32_t)spec->config[2] == 0); /* sinkid */
	require(__builtin_popcountll(spec->aux_size) == 1 && spec->aux_size <= AUX_SIZE_MAX);
	require(cpuset_count(&spec->cpus) > 0 && spec_equal(spec, spec));
	require(spec_ring_bytes(spec, topology) > cpuset_count(&spec->cpus) * spec->aux_size);
	CPUSET_FOREACH(cpu, &spec->cpus) {
		const struct device *sink = topology_find_sink(topology, spec->routes[cpu].sink);

		require(sink && sink->sink_id == spec->routes[cpu].sink_id && cpuset_has(&sink->cpus, cpu));
	}
	claim_init(&claim, spec, topology, &self.id, spec->scope != SCOPE_CPUS);
	require(claim_conflict(&claim, &claim) != CONFLICT_NONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
	_cleanup_free_ char *text = input_text(data, size);
	static struct acquire_options options;
	struct failure failure = {0};
	static struct spec spec;

	if (!bus)
		set_up();
	words = text;
	const struct topology *topology =
		topologies[strtoul(next_word() ?: "", NULL, 10) % ELEMENTSOF(machines)];

	require(sd_bus_message_new_method_call(bus, &message, NULL, "/", NULL, "Acquire") >= 0);
	if (append_dictionary(message, 0) < 0 || sd_bus_message_seal(message, 1, 0) < 0 ||
	    sd_bus_message_rewind(message, true) < 0)
		return 0;
	if (is_refusal(options_read_acquire(message, &options, &failure), &failure))
		return 0;
	require(text_is_printable(options.terms.name));

	const struct task *target = options.n_processes > 0 ? &self : NULL;
	if (!is_refusal(spec_resolve(&options.request, target, topology, GIB, &spec, &failure), &failure))
		check_spec(&spec, topology);
	return 0;
}
