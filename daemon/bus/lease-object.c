/* SPDX-License-Identifier: MIT */
/* io.sinkd1.Lease */
#include <inttypes.h>

#include "call.h"
#include "options.h"
#include "units.h"
#include "users.h"

#define OWNER (1U << STANDING_OWNER)
#define OWN_UID (OWNER | 1U << STANDING_SAME_UID)
#define SHARER (1U << STANDING_SHARER)
#define ADMIN (1U << STANDING_STRANGER)
/* Reading takes the right to trace anything, which one who manages leases need not have. */
#define ADMIN_READER (ADMIN | 1U << 16)

const char *lease_path(const struct lease *lease, char buffer[static LEASE_PATH_MAX])
{
	(void)snprintf(buffer, LEASE_PATH_MAX, LEASE_PATH "/%" PRIu64, lease_id(lease));
	return buffer;
}

struct lease *lease_at_path(const struct server *server, const char *path)
{
	size_t prefix = strlen(LEASE_PATH "/");
	uint64_t id;

	if (strncmp(path, LEASE_PATH "/", prefix) != 0 || path[prefix] == '0' ||
	    parse_u64(path + prefix, &id) < 0)
		return NULL;
	return broker_find_lease(server->setup.broker, id);
}

int lease_find(_unused_ sd_bus *bus, const char *path, _unused_ const char *interface, void *userdata,
	       void **ret, _unused_ sd_bus_error *error)
{
	*ret = lease_at_path(userdata, path);
	return *ret != NULL;
}

int lease_enumerate(_unused_ sd_bus *bus, _unused_ const char *prefix, void *userdata, char ***ret,
		    _unused_ sd_bus_error *error)
{
	const struct server *server = userdata;
	char path[LEASE_PATH_MAX];
	size_t count = 0, cursor = 0;
	int r = 0;

	*ret = NULL;
	for (const struct lease *lease; r == 0 && (lease = broker_next_lease(server->setup.broker, &cursor));)
		r = paths_append(ret, &count, strdup(lease_path(lease, path)));
	return r;
}

void lease_emit_changed(struct server *server, const struct lease *lease, const struct lease_status *before)
{
	const struct lease_status *now = lease_status(lease);
	const struct {
		const char *name;
		bool changed;
	} properties[] = {
		{"State", now->state != before->state},
		{"Started", now->started != before->started},
		{"Reason", now->reason != before->reason},
		{"Position", now->position != before->position},
		{"Since", now->since_usec != before->since_usec},
		{"Deadline", now->deadline_usec != before->deadline_usec},
	};
	const char *names[ELEMENTSOF(properties) + 1] = {0};
	char path[LEASE_PATH_MAX];
	size_t count = 0;

	FOREACH_ELEMENT(property, properties)
		if (property->changed)
			names[count++] = property->name;
	if (count > 0)
		(void)sd_bus_emit_properties_changed_strv(server->setup.bus, lease_path(lease, path),
							  LEASE_INTERFACE, (char **)names);
}

/* When a program crashes or calls a function is as private as its trace, so this is never a broadcast. */
void lease_emit_snapshot_kept(struct server *server, const struct lease *lease, uint64_t number)
{
	char path[LEASE_PATH_MAX];

	for (const struct caller *caller = NULL;
	     (caller = callers_next_of(server->setup.callers, lease_uid(lease), caller));) {
		_cleanup_(sd_bus_message_unrefp) sd_bus_message *signal = NULL;

		if (sd_bus_message_new_signal(server->setup.bus, &signal, lease_path(lease, path),
					      LEASE_INTERFACE, "SnapshotKept") >= 0 &&
		    sd_bus_message_set_destination(signal, caller_bus_name(caller)) >= 0 &&
		    sd_bus_message_append(signal, "t", number) >= 0)
			(void)sd_bus_message_send(signal);
	}
}

/* The lease may have gone while the call waited. */
static int find_lease(const struct call *call, struct lease **ret, struct failure *failure)
{
	*ret = lease_at_path(call->server, sd_bus_message_get_path(call->message));
	return *ret ? 0 : fail(failure, -ENOENT, "the lease no longer exists");
}

/* What the method does to a lease, in the words of someone who never typed its name. */
static const char *describe_method(const char *method)
{
	static const char *const verbs[][2] = {
		{"Start", "starting"},
		{"Stop", "stopping"},
		{"Renew", "renewing"},
		{"Release", "releasing"},
		{"Discard", "discarding"},
		{"Revoke", "revoking"},
		{"DiscardSnapshot", "discarding a snapshot of"},
	};

	FOREACH_ELEMENT(verb, verbs)
		if (streq((*verb)[0], method))
			return (*verb)[1];
	return "reading";
}

static int check_standing(struct call *call, const struct lease *lease, unsigned allowed,
			  struct failure *failure)
{
	const char *doing = describe_method(sd_bus_message_get_member(call->message));
	enum standing standing = session_standing(lease_session(lease), call->caller);
	char why[128];

	if (standing != STANDING_STRANGER && (allowed & 1U << standing))
		return 0;
	if (standing == STANDING_SHARER)
		return fail(failure, -EPERM, "a sharer can only read along from now, and leave");
	if (allowed & ADMIN) {
		(void)snprintf(why, sizeof(why), "%s a lease of %s", doing, USER_NAME(lease_uid(lease)));
		return call_require(
			call, (allowed & ADMIN_READER) == ADMIN_READER ? RIGHT_TRACE_SYSTEM : RIGHT_MANAGE,
			why, failure);
	}
	if (standing == STANDING_SAME_UID)
		return fail(failure, -EPERM,
			    "%s lease %" PRIu64
			    " is only for the connection that acquired it; a detached lease, as from "
			    "'sinkctl acquire', can be controlled from elsewhere",
			    doing, lease_id(lease));
	return fail(failure, -EPERM,
		    "lease %" PRIu64
		    " belongs to %s, so %s it is not for you; an admin ends it with 'sinkctl revoke'",
		    lease_id(lease), USER_NAME(lease_uid(lease)), doing);
}

static int find_allowed(struct call *call, unsigned allowed, struct lease **ret, struct failure *failure)
{
	int r = find_lease(call, ret, failure);

	return r < 0 ? r : check_standing(call, *ret, allowed, failure);
}

static int find_controlled(struct call *call, struct lease **ret, struct failure *failure)
{
	int r = find_lease(call, ret, failure);

	return r < 0 ? r
		     : check_standing(call, *ret, lease_terms(*ret)->detach ? OWNER | ADMIN : OWNER, failure);
}

static int reply_done(struct call *call, _unused_ struct lease *lease, _unused_ struct failure *failure)
{
	return call_reply(call, "");
}

static int start(struct call *call, struct failure *failure)
{
	struct lease *lease;

	return find_controlled(call, &lease, failure) ?: call_await(call, lease, OPERATION_START, reply_done);
}

static int stop(struct call *call, struct failure *failure)
{
	struct lease *lease;

	return find_controlled(call, &lease, failure) ?: call_await(call, lease, OPERATION_STOP, reply_done);
}

static int renew(struct call *call, struct failure *failure)
{
	struct lease *lease;

	int r = find_controlled(call, &lease, failure);
	if (r < 0)
		return r;
	return lease_renew(lease, failure) ?: call_reply(call, "");
}

static int release(struct call *call, struct failure *failure)
{
	struct lease *lease;

	int r = find_allowed(call, OWN_UID, &lease, failure);
	if (r < 0)
		return r;
	lease_end(lease, SINKD_REASON_RELEASED, NULL);
	return call_await(call, lease, OPERATION_AWAIT_END, reply_done);
}

static void end_as_revoked(const struct call *call, struct lease *lease)
{
	struct failure cause;

	failure_set(&cause, 0, "revoked by %s", USER_NAME(caller_uid(call->caller)));
	lease_end(lease, SINKD_REASON_REVOKED, &cause);
}

static int discard(struct call *call, struct failure *failure)
{
	struct lease *lease;

	int r = find_allowed(call, OWN_UID | ADMIN, &lease, failure);
	if (r < 0)
		return r;
	if (caller_uid(call->caller) != lease_uid(lease))
		end_as_revoked(call, lease);
	lease_discard(lease);
	return call_await(call, lease, OPERATION_AWAIT_END, reply_done);
}

static int revoke_lease(struct call *call, struct failure *failure)
{
	struct lease *lease;

	int r = find_allowed(call, ADMIN, &lease, failure);
	if (r < 0)
		return r;
	end_as_revoked(call, lease);
	return call_await(call, lease, OPERATION_AWAIT_END, reply_done);
}

static int close_streams(struct call *call, struct lease *lease, _unused_ struct failure *failure)
{
	delivery_finish(&lease_session(lease)->delivery, call->caller, &(struct stream_end){0});
	return call_reply(call, "");
}

static int leave(struct call *call, struct failure *failure)
{
	struct lease *lease;

	int r = find_allowed(call, OWN_UID | SHARER | ADMIN_READER, &lease, failure);
	return r < 0 ? r : call_await(call, lease, OPERATION_FLUSH, close_streams);
}

static int reply_with_stream(struct call *call, struct lease *lease, struct stream_request request,
			     struct failure *failure)
{
	request.caller = call->caller;
	request.exempt = call_is_exempt(call);

	_cleanup_close_ int fd = broker_check_stream_room(call->server->setup.broker, call->caller, failure)
					 ?: session_open_stream(lease_session(lease), &request, failure);
	return fd < 0 ? call_retry(call, call_appeal(call, fd)) : call_reply(call, "h", fd);
}

static int open_stream(struct call *call, struct failure *failure)
{
	enum reader_start from;
	struct lease *lease;

	int r = options_read_stream(call->message, &from, failure);
	if (r < 0)
		return r;
	r = find_allowed(call, OWN_UID | SHARER | ADMIN_READER, &lease, failure);
	return r < 0 ? r : reply_with_stream(call, lease, (struct stream_request){.start = from}, failure);
}

static int reply_with_snapshot(struct call *call, struct lease *lease, struct failure *failure)
{
	return reply_with_stream(call, lease, (struct stream_request){.snapshot = true}, failure);
}

static int find_kept(const struct lease *lease, uint64_t number, struct snapshot **ret,
		     struct failure *failure)
{
	*ret = snapshots_find(&lease_session(lease)->delivery.snapshots, number);
	return *ret ? 0
		    : fail(failure, -EALREADY,
			   "lease %" PRIu64 " keeps no snapshot %" PRIu64
			   "; 'sinkctl leases' shows those that wait",
			   lease_id(lease), number);
}

static int snapshot(struct call *call, struct failure *failure)
{
	struct snapshot *kept;
	struct lease *lease;
	uint64_t number;

	int r = options_read_snapshot(call->message, &number, failure);
	if (r < 0)
		return r;
	r = find_allowed(call, OWN_UID | ADMIN_READER, &lease, failure);
	if (r < 0)
		return r;
	if (number > 0)
		return find_kept(lease, number, &kept, failure)
			       ?: reply_with_stream(call, lease, (struct stream_request){.kept = kept},
						    failure);
	/* The room is checked before the drain too, or each retry would drain the target again. */
	r = broker_check_stream_room(call->server->setup.broker, call->caller, failure);
	return r < 0 ? call_retry(call, r) : call_await(call, lease, OPERATION_FLUSH, reply_with_snapshot);
}

static int discard_snapshot(struct call *call, struct failure *failure)
{
	struct snapshot *kept;
	struct lease *lease;
	uint64_t number;

	if (sd_bus_message_read(call->message, "t", &number) <= 0)
		return fail(failure, -EINVAL, "give the snapshot's number");
	int r = find_allowed(call, OWN_UID | ADMIN, &lease, failure);
	if (r >= 0)
		r = find_kept(lease, number, &kept, failure);
	if (r < 0)
		return r;
	lease_discard_kept(lease, kept);
	return call_reply(call, "");
}

static int get_details(struct call *call, struct failure *failure)
{
	_cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	struct lease *lease;

	int r = find_allowed(call, OWN_UID | SHARER | ADMIN_READER, &lease, failure);
	if (r < 0)
		return r;
	if (sd_bus_message_new_method_return(call->message, &reply) < 0 ||
	    details_append(reply, lease, call->caller) < 0)
		return fail_oom(failure);
	(void)sd_bus_message_send(reply);
	return 0;
}

DEFINE_METHOD(start)
DEFINE_METHOD(stop)
DEFINE_METHOD(renew)
DEFINE_METHOD(release)
DEFINE_METHOD(discard)
DEFINE_METHOD(revoke_lease)
DEFINE_METHOD(leave)
DEFINE_METHOD(open_stream)
DEFINE_METHOD(snapshot)
DEFINE_METHOD(discard_snapshot)
DEFINE_METHOD(get_details)

#define DEFINE_GETTER(function, type, value)                      \
	PROPERTY_GETTER(function)                                 \
	{                                                         \
		const struct lease *lease = userdata;             \
		return sd_bus_message_append(reply, type, value); \
	}

DEFINE_GETTER(get_id, "t", lease_id(lease))
DEFINE_GETTER(get_name, "s", lease_terms(lease)->name)
DEFINE_GETTER(get_uid, "u", lease_uid(lease))
DEFINE_GETTER(get_priority, "s", priority_name(lease_terms(lease)->priority))
DEFINE_GETTER(get_detached, "b", lease_terms(lease)->detach)
DEFINE_GETTER(get_state, "s", lease_state_name(lease_status(lease)->state))
DEFINE_GETTER(get_started, "b", lease_status(lease)->started)
DEFINE_GETTER(get_reason, "s", reason_name(lease_status(lease)->reason))
DEFINE_GETTER(get_position, "u", lease_status(lease)->position)
DEFINE_GETTER(get_since, "t", lease_status(lease)->since_usec)
DEFINE_GETTER(get_deadline, "t", lease_status(lease)->deadline_usec)

PROPERTY_GETTER(get_sinks)
{
	const struct topology *topology = server_of(bus)->setup.topology;
	struct device_set sinks = spec_sinks(&lease_session(userdata)->spec);

	int r = sd_bus_message_open_container(reply, 'a', "s");
	for (unsigned i = 0; r >= 0 && i < topology_n_devices(topology); i++)
		if (device_set_has(&sinks, i))
			r = sd_bus_message_append(reply, "s", topology_device(topology, i)->name);
	return r < 0 ? r : sd_bus_message_close_container(reply);
}

#define METHOD(name, handler) SD_BUS_METHOD(name, "", "", handler, SD_BUS_VTABLE_UNPRIVILEGED)
#define CONSTANT(name, type, getter) SD_BUS_PROPERTY(name, type, getter, 0, SD_BUS_VTABLE_PROPERTY_CONST)
#define CHANGING(name, type, getter) \
	SD_BUS_PROPERTY(name, type, getter, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE)

const sd_bus_vtable lease_vtable[] = {
	SD_BUS_VTABLE_START(0),
	METHOD("Start", method_start),
	METHOD("Stop", method_stop),
	METHOD("Renew", method_renew),
	METHOD("Release", method_release),
	METHOD("Discard", method_discard),
	METHOD("Revoke", method_revoke_lease),
	METHOD("Leave", method_leave),
	SD_BUS_METHOD_WITH_ARGS("OpenStream", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("h", stream),
				method_open_stream, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("Snapshot", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("h", stream),
				method_snapshot, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("DiscardSnapshot", SD_BUS_ARGS("t", number), SD_BUS_NO_RESULT,
				method_discard_snapshot, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_METHOD_WITH_ARGS("GetDetails", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", details),
				method_get_details, SD_BUS_VTABLE_UNPRIVILEGED),
	SD_BUS_SIGNAL_WITH_ARGS("SnapshotKept", SD_BUS_ARGS("t", number), 0),
	CONSTANT("Id", "t", get_id),
	CONSTANT("Name", "s", get_name),
	CONSTANT("Uid", "u", get_uid),
	CONSTANT("Priority", "s", get_priority),
	CONSTANT("Detached", "b", get_detached),
	CONSTANT("Sinks", "as", get_sinks),
	CHANGING("State", "s", get_state),
	CHANGING("Started", "b", get_started),
	CHANGING("Reason", "s", get_reason),
	CHANGING("Position", "u", get_position),
	CHANGING("Since", "t", get_since),
	CHANGING("Deadline", "t", get_deadline),
	SD_BUS_VTABLE_END,
};
