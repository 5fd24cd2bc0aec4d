/* SPDX-License-Identifier: MIT */
#include "polkit.h"

#include <inttypes.h>

#include "cleanup.h"
#include "clock.h"
#include "list.h"

#define POLKIT_NAME "org.freedesktop.PolicyKit1"
#define POLKIT_PATH "/org/freedesktop/PolicyKit1/Authority"
#define POLKIT_INTERFACE "org.freedesktop.PolicyKit1.Authority"
#define POLKIT_ALLOW_USER_INTERACTION 1U

#define ANSWER_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define PROMPT_TIMEOUT_USEC (5 * USEC_PER_MINUTE)

/* The bus allows us 128 unanswered calls. One user's prompts must not use them up. */
#define ASKED_MAX 96U
#define ASKED_PER_UID_MAX 4U

TAILQ_HEAD(questions, question);

struct polkit {
	sd_bus *bus;
	const struct policy *policy;
	uint64_t serial;
	struct questions asked;
	struct questions waiting;
};

static const char *action_id(enum right right)
{
	switch (right) {
	case RIGHT_TRACE_OWN:
		return "io.sinkd1.trace-own";
	case RIGHT_TRACE_GAPLESS:
		return "io.sinkd1.trace-gapless";
	case RIGHT_TRACE_SYSTEM:
		return "io.sinkd1.trace-system";
	default:
		return "io.sinkd1.manage";
	}
}

static bool group_suffices(enum right right)
{
	return right == RIGHT_TRACE_OWN || right == RIGHT_TRACE_GAPLESS;
}

static int append_subject(sd_bus_message *message, const struct question *question)
{
	if (caller_state(question->caller) == CALLER_PRESENT)
		return sd_bus_message_append(message, "(sa{sv})", "system-bus-name", 1, "name", "s",
					     caller_bus_name(question->caller));

	/* A detached lease has outlived its connection. The uid decides; the process only finds the login. */
	const struct task *task = question->stand_in;
	return sd_bus_message_append(message, "(sa{sv})", "unix-process", 3, "pid", "u",
				     (uint32_t)(task ? task->id.tid : getpid()), "start-time", "t",
				     task ? task->id.start_ticks : UINT64_C(0), "uid", "i",
				     (int32_t)caller_uid(question->caller));
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error);

static int send_question(struct question *question)
{
	_cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
	struct polkit *polkit = question->polkit;
	char cancellation[32];

	question->serial = ++polkit->serial;
	(void)snprintf(cancellation, sizeof(cancellation), "%" PRIu64, question->serial);

	int r = sd_bus_message_new_method_call(polkit->bus, &message, POLKIT_NAME, POLKIT_PATH,
					       POLKIT_INTERFACE, "CheckAuthorization");
	if (r < 0)
		return r;
	r = append_subject(message, question);
	if (r < 0)
		return r;
	r = sd_bus_message_append(message, "sa{ss}us", action_id(question->right), 0,
				  question->prompting ? POLKIT_ALLOW_USER_INTERACTION : 0, cancellation);
	if (r < 0)
		return r;
	r = sd_bus_call_async(polkit->bus, &question->call, message, on_reply, question,
			      question->prompting ? PROMPT_TIMEOUT_USEC : ANSWER_TIMEOUT_USEC);
	if (r < 0)
		return r;
	return 0;
}

static void cancel_prompt(const struct question *question)
{
	char cancellation[32];

	(void)snprintf(cancellation, sizeof(cancellation), "%" PRIu64, question->serial);
	(void)sd_bus_call_method_async(question->polkit->bus, NULL, POLKIT_NAME, POLKIT_PATH,
				       POLKIT_INTERFACE, "CancelCheckAuthorization", NULL, NULL, "s",
				       cancellation);
}

static bool has_room_for(const struct polkit *polkit, const struct question *question)
{
	const struct question *other;
	unsigned all = 0, own = 0;

	TAILQ_FOREACH(other, &polkit->asked, link) {
		all++;
		own += caller_uid(other->caller) == caller_uid(question->caller);
	}
	return all < ASKED_MAX && own < ASKED_PER_UID_MAX;
}

/* One that cannot be sent stays in line, for the next time that there is room. */
static void send_next(struct polkit *polkit)
{
	struct question *question;

	TAILQ_FOREACH(question, &polkit->waiting, link)
		if (has_room_for(polkit, question) && send_question(question) == 0) {
			TAILQ_REMOVE(&polkit->waiting, question, link);
			TAILQ_INSERT_TAIL(&polkit->asked, question, link);
			return;
		}
}

static void finish(struct question *question)
{
	struct polkit *polkit = TAKE_PTR(question->polkit);

	question->call = sd_bus_slot_unref(question->call);
	TAILQ_REMOVE(&polkit->asked, question, link);
	send_next(polkit);
}

static bool polkit_is_absent(const sd_bus_error *error)
{
	return sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER,
				      "org.freedesktop.systemd1.UnitMasked",
				      "org.freedesktop.systemd1.NoSuchUnit");
}

static enum answer read_answer(sd_bus_message *reply, const struct question *question)
{
	const struct policy *policy = question->polkit->policy;
	int authorized, challenge;

	if (polkit_is_absent(sd_bus_message_get_error(reply))) {
		bool member = policy->has_group && caller_in_group(question->caller, policy->group);

		return member && group_suffices(question->right) ? ANSWER_YES : ANSWER_NO;
	}
	if (sd_bus_message_is_method_error(reply, NULL) ||
	    sd_bus_message_enter_container(reply, 'r', "bba{ss}") <= 0 ||
	    sd_bus_message_read(reply, "bb", &authorized, &challenge) < 0)
		return ANSWER_FAILED;
	return authorized ? ANSWER_YES : challenge ? ANSWER_NEEDS_PROMPT : ANSWER_NO;
}

static void free_orphan(struct question *orphan, _unused_ enum answer answer)
{
	caller_unref(orphan->caller);
	free(orphan);
}

/* The bus counts a call until its reply, so a copy keeps the withdrawn question's place until then. */
static void leave_orphan(struct question *question)
{
	struct question *orphan = malloc(sizeof(*orphan));

	if (!orphan) {
		finish(question);
		return;
	}
	*orphan = (struct question){
		.caller = caller_ref(question->caller),
		.right = question->right,
		.answered = free_orphan,
		.polkit = TAKE_PTR(question->polkit),
		.call = TAKE_PTR(question->call),
	};
	(void)sd_bus_slot_set_userdata(orphan->call, orphan);
	TAILQ_REMOVE(&orphan->polkit->asked, question, link);
	TAILQ_INSERT_TAIL(&orphan->polkit->asked, orphan, link);
}

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
	struct question *question = userdata;
	enum answer answer = read_answer(reply, question);

	/* Asking quietly first tells us which answers took a prompt, and so cannot be had again later. */
	if (answer == ANSWER_NEEDS_PROMPT && question->may_prompt && !question->prompting) {
		question->call = sd_bus_slot_unref(question->call);
		question->prompting = true;
		if (send_question(question) == 0)
			return 0;
		answer = ANSWER_FAILED;
	}
	if (answer == ANSWER_YES && question->prompting)
		caller_approve(question->caller, question->right);

	finish(question);
	question->answered(question, answer);
	return 0;
}

int polkit_new(sd_bus *bus, const struct policy *policy, struct polkit **ret)
{
	struct polkit *polkit = malloc(sizeof(*polkit));
	if (!polkit)
		return -ENOMEM;

	*polkit = (struct polkit){.bus = bus, .policy = policy};
	TAILQ_INIT(&polkit->asked);
	TAILQ_INIT(&polkit->waiting);
	*ret = polkit;
	return 0;
}

struct polkit *polkit_free(struct polkit *polkit)
{
	if (!polkit)
		return NULL;
	TAILQ_FOREACH_SAFE(orphan, &polkit->asked, link) {
		sd_bus_slot_unref(orphan->call);
		free_orphan(orphan, ANSWER_FAILED);
	}
	free(polkit);
	return NULL;
}

unsigned polkit_known_rights(const struct caller *caller)
{
	return caller_uid(caller) == 0 ? ~0U : caller_approved(caller);
}

int polkit_ask(struct polkit *polkit, struct question *question)
{
	question->polkit = polkit;
	question->prompting = false;
	if (!has_room_for(polkit, question)) {
		TAILQ_INSERT_TAIL(&polkit->waiting, question, link);
		return 0;
	}

	int r = send_question(question);
	if (r < 0) {
		question->polkit = NULL;
		return r;
	}
	TAILQ_INSERT_TAIL(&polkit->asked, question, link);
	return 0;
}

void question_withdraw(struct question *question)
{
	if (!question->polkit)
		return;
	if (!question->call) {
		TAILQ_REMOVE(&question->polkit->waiting, question, link);
		question->polkit = NULL;
		return;
	}
	if (question->prompting)
		cancel_prompt(question);
	leave_orphan(question);
}

int polkit_refuse(const struct polkit *polkit, enum right right, enum answer answer, const char *why,
		  struct failure *failure)
{
	const char *group = polkit->policy->group_name, *action = action_id(right);
	int error = answer == ANSWER_NEEDS_PROMPT ? -ENOKEY : -EPERM;

	if (answer == ANSWER_FAILED)
		return fail(
			failure, error,
			"%s needs the polkit action %s, and polkit gave no answer; see 'journalctl -u polkit'",
			why, action);
	if (group_suffices(right))
		return fail(failure, error,
			    "%s needs membership of the group %s (polkit action %s); have an admin run "
			    "'usermod -aG %s USER', then log in again",
			    why, group, action, group);
	return fail(failure, error,
		    "%s needs an admin's authority; run as root, or be granted the polkit action %s", why,
		    action);
}
