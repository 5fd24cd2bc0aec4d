/* SPDX-License-Identifier: MIT */
#include "caller.h"

#include "cleanup.h"

#define BUS_DRIVER "org.freedesktop.DBus"
#define BUS_DRIVER_PATH "/org/freedesktop/DBus"
#define UID_NONE ((uid_t)-1)

struct caller {
	TAILQ_ENTRY(caller) link;
	struct callers *callers;
	unsigned references;
	char *bus_name;
	enum caller_state state;
	sd_bus_slot *query;
	TAILQ_HEAD(, caller_watch) watches;

	uid_t uid;
	gid_t *groups;
	size_t n_groups;
	unsigned approved;

	struct task process;
	struct event *exit_event;
	uint64_t user_namespace;
	bool shares_pids;
};

struct callers {
	sd_bus *bus;
	struct event_base *loop;
	sd_bus_slot *match;
	TAILQ_HEAD(, caller) connected; /* each holds a reference */
};

/* What GetConnectionCredentials says of the process. */
struct peer {
	uint32_t pid;
	int pidfd;
};

static void set_state(struct caller *caller, enum caller_state state)
{
	caller->state = state;
	TAILQ_FOREACH_SAFE(watch, &caller->watches, link)
		watch->changed(watch);
}

static void release_process(struct caller *caller)
{
	caller->query = sd_bus_slot_unref(caller->query);
	if (caller->exit_event)
		event_free(TAKE_PTR(caller->exit_event));
	task_done(&caller->process);
}

static void mark_gone(struct caller *caller)
{
	release_process(caller);
	if (caller->state != CALLER_GONE)
		set_state(caller, CALLER_GONE);
}

static void forget(struct caller *caller)
{
	TAILQ_REMOVE(&caller->callers->connected, caller, link);
	mark_gone(caller);
	caller_unref(caller);
}

static void on_process_exit(_unused_ evutil_socket_t fd, _unused_ short what, void *userdata)
{
	mark_gone(userdata);
}

static int read_groups(sd_bus_message *reply, struct caller *caller)
{
	const void *groups;
	size_t size;

	int r = sd_bus_message_enter_container(reply, 'v', "au");
	if (r < 0)
		return r;
	r = sd_bus_message_read_array(reply, 'u', &groups, &size);
	if (r < 0)
		return r;
	if (size > 0 && !caller->groups) {
		caller->groups = malloc(size);
		if (!caller->groups)
			return -ENOMEM;
		memcpy(caller->groups, groups, size);
		caller->n_groups = size / sizeof(gid_t);
	}
	return sd_bus_message_exit_container(reply);
}

static int read_credential(sd_bus_message *reply, struct caller *caller, struct peer *peer)
{
	const char *key;

	int r = sd_bus_message_read(reply, "s", &key);
	if (r < 0)
		return r;
	if (streq(key, "UnixUserID"))
		return sd_bus_message_read(reply, "v", "u", &caller->uid);
	if (streq(key, "UnixGroupIDs"))
		return read_groups(reply, caller);
	if (streq(key, "ProcessID"))
		return sd_bus_message_read(reply, "v", "u", &peer->pid);
	if (streq(key, "ProcessFD"))
		return sd_bus_message_read(reply, "v", "h", &peer->pidfd);
	return sd_bus_message_skip(reply, "v");
}

static int read_credentials(sd_bus_message *reply, struct caller *caller, struct peer *peer)
{
	int r = sd_bus_message_enter_container(reply, 'a', "{sv}");

	while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0) {
		r = read_credential(reply, caller, peer);
		if (r >= 0)
			r = sd_bus_message_exit_container(reply);
	}
	return r >= 0 && caller->uid == UID_NONE ? -ENODATA : r;
}

/* The process never lends authority. It ends the caller's leases, and its namespaces can restrict it. */
static int pin_process(struct caller *caller, const struct peer *peer)
{
	struct task_status status;

	/* A bus in a PID namespace of its own may have no number to give. */
	if (peer->pidfd < 0 && peer->pid == 0)
		return 0;

	int r = peer->pidfd >= 0 ? task_from_pidfd(peer->pidfd, &caller->process)
				 : task_from_tid((pid_t)peer->pid, &caller->process);
	if (r < 0)
		return r;
	r = task_read_status(&caller->process, &status);
	if (r < 0)
		return r;
	/* A bare number may have passed to someone else since the connection was made. */
	if (peer->pidfd < 0 && status.uids[0] != caller->uid && status.uids[1] != caller->uid)
		return 0;

	caller->shares_pids = !status.in_pid_namespace;
	(void)task_read_user_namespace(&caller->process, &caller->user_namespace);

	caller->exit_event =
		event_new(caller->callers->loop, caller->process.pidfd, EV_READ, on_process_exit, caller);
	return caller->exit_event && event_add(caller->exit_event, NULL) == 0 ? 0 : -ENOMEM;
}

static int on_credentials(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct caller *caller = userdata;
	struct peer peer = {.pidfd = -1};

	caller->query = sd_bus_slot_unref(caller->query);
	/* The name may have left before we knew to look out for it. */
	if (sd_bus_message_is_method_error(reply, NULL))
		forget(caller);
	else if (read_credentials(reply, caller, &peer) < 0 || pin_process(caller, &peer) < 0)
		mark_gone(caller);
	else
		set_state(caller, CALLER_PRESENT);
	return 0;
}

static struct caller *find(const struct callers *callers, const char *bus_name)
{
	struct caller *caller;

	TAILQ_FOREACH(caller, &callers->connected, link)
		if (streq(caller->bus_name, bus_name))
			return caller;
	return NULL;
}

static int on_name_lost(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
	const char *sender = sd_bus_message_get_sender(message), *name;

	/* Anyone can send us a signal of this name, and sd-bus does not match senders for us. */
	if (!sender || !streq(sender, BUS_DRIVER) || sd_bus_message_read(message, "s", &name) < 0)
		return 0;

	struct caller *caller = find(userdata, name);
	if (caller)
		forget(caller);
	return 0;
}

int callers_new(sd_bus *bus, struct event_base *loop, struct callers **ret)
{
	_cleanup_free_ struct callers *callers = calloc(1, sizeof(*callers));
	if (!callers)
		return -ENOMEM;

	callers->bus = bus;
	callers->loop = loop;
	TAILQ_INIT(&callers->connected);
	/* One match, in place before any query, so that no departure falls in between. */
	int r = sd_bus_add_match(bus, &callers->match,
				 "type='signal',sender='" BUS_DRIVER "',path='" BUS_DRIVER_PATH
				 "',interface='" BUS_DRIVER "',"
				 "member='NameOwnerChanged',arg2=''",
				 on_name_lost, callers);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(callers);
	return 0;
}

struct callers *callers_free(struct callers *callers)
{
	if (!callers)
		return NULL;
	TAILQ_FOREACH_SAFE(caller, &callers->connected, link)
		forget(caller);
	sd_bus_slot_unref(callers->match);
	free(callers);
	return NULL;
}

DEFINE_CLEANUP(struct caller *, caller_unref)

int callers_get(struct callers *callers, const char *bus_name, struct caller **ret)
{
	*ret = find(callers, bus_name);
	if (*ret)
		return 0;

	_cleanup_(caller_unrefp) struct caller *caller = malloc(sizeof(*caller));
	if (!caller)
		return -ENOMEM;
	*caller = (struct caller){
		.callers = callers,
		.references = 1,
		.bus_name = strdup(bus_name),
		.uid = UID_NONE,
		.process = TASK_NONE,
	};
	TAILQ_INIT(&caller->watches);
	if (!caller->bus_name)
		return -ENOMEM;

	int r = sd_bus_call_method_async(callers->bus, &caller->query, BUS_DRIVER, BUS_DRIVER_PATH,
					 BUS_DRIVER, "GetConnectionCredentials", on_credentials, caller, "s",
					 bus_name);
	if (r < 0)
		return r;
	TAILQ_INSERT_HEAD(&callers->connected, caller, link);
	*ret = TAKE_PTR(caller);
	return 0;
}

const struct caller *callers_next_of(const struct callers *callers, uid_t uid, const struct caller *previous)
{
	const struct caller *caller =
		previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&callers->connected);

	while (caller && (caller->state != CALLER_PRESENT || caller->uid != uid))
		caller = TAILQ_NEXT(caller, link);
	return caller;
}

void caller_identify(const struct caller *caller, gid_t chief_group, struct identity *ret)
{
	*ret = (struct identity){.uid = caller->uid, .approved = caller->approved};
	ret->n_groups = caller_copy_groups(caller, ret->groups, ELEMENTSOF(ret->groups));
	if (ret->n_groups < caller->n_groups && caller_in_group(caller, chief_group))
		ret->groups[0] = chief_group;
}

int caller_new_departed(const struct identity *identity, struct caller **ret)
{
	_cleanup_(caller_unrefp) struct caller *caller = malloc(sizeof(*caller));
	if (!caller)
		return -ENOMEM;
	*caller = (struct caller){
		.references = 1,
		.state = CALLER_GONE,
		.uid = identity->uid,
		.groups = malloc(sizeof(identity->groups)),
		.n_groups = identity->n_groups,
		.approved = identity->approved,
		.process = TASK_NONE,
	};
	TAILQ_INIT(&caller->watches);
	if (!caller->groups)
		return -ENOMEM;
	memcpy(caller->groups, identity->groups, sizeof(identity->groups));
	*ret = TAKE_PTR(caller);
	return 0;
}

struct caller *caller_ref(struct caller *caller)
{
	caller->references++;
	return caller;
}

struct caller *caller_unref(struct caller *caller)
{
	if (!caller || --caller->references > 0)
		return NULL;
	release_process(caller);
	free(caller->groups);
	free(caller->bus_name);
	free(caller);
	return NULL;
}

void caller_watch(struct caller *caller, struct caller_watch *watch, void (*changed)(struct caller_watch *))
{
	watch->caller = caller_ref(caller);
	watch->changed = changed;
	TAILQ_INSERT_TAIL(&caller->watches, watch, link);
}

void caller_unwatch(struct caller_watch *watch)
{
	if (!watch->caller)
		return;
	TAILQ_REMOVE(&watch->caller->watches, watch, link);
	watch->caller = caller_unref(watch->caller);
}

enum caller_state caller_state(const struct caller *caller)
{
	return caller->state;
}

const char *caller_bus_name(const struct caller *caller)
{
	return caller->bus_name;
}

uid_t caller_uid(const struct caller *caller)
{
	return caller->uid;
}

bool caller_in_group(const struct caller *caller, gid_t gid)
{
	for (size_t i = 0; i < caller->n_groups; i++)
		if (caller->groups[i] == gid)
			return true;
	return false;
}

size_t caller_copy_groups(const struct caller *caller, gid_t *ret, size_t max)
{
	size_t n = MIN(caller->n_groups, max);

	for (size_t i = 0; i < n; i++)
		ret[i] = caller->groups[i];
	return n;
}

uint64_t caller_user_namespace(const struct caller *caller)
{
	return caller->user_namespace;
}

bool caller_shares_pids(const struct caller *caller)
{
	return caller->shares_pids;
}

unsigned caller_approved(const struct caller *caller)
{
	return caller->approved;
}

void caller_approve(struct caller *caller, unsigned actions)
{
	caller->approved |= actions;
}
