/* SPDX-License-Identifier: MIT */
#include "config.h"

#include <grp.h>
#include <pwd.h>
#include <stdarg.h>
#include <strings.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "clock.h"
#include "fileio.h"
#include "json-text.h"
#include "spec.h"
#include "text.h"
#include "units.h"

#define GROUP_DEFAULT "sinkd"
#define UNLIMITED UINT64_MAX

struct quantity {
	int (*parse)(const char *text, uint64_t *ret);
	uint64_t unit; /* of a bare number */
};

static const struct quantity count = {parse_u64, 1}, bytes = {parse_size, 1},
			     duration = {parse_duration, USEC_PER_SEC};

#define EXPECT_COUNT "a whole number such as 4, or \"unlimited\""
#define EXPECT_TIME "a time such as \"30s\" or \"5min\", or \"infinity\""

static const struct setting {
	const char *key;
	size_t offset;
	const struct quantity *quantity;
	uint64_t fallback, min, max;
	const char *expected;
} settings[] = {
	{"leases", offsetof(struct limits, leases), &count, 4, 0, UNLIMITED, EXPECT_COUNT},
	{"readers", offsetof(struct limits, readers), &count, 8, 0, UNLIMITED, EXPECT_COUNT},
	{"memory", offsetof(struct limits, memory), &bytes, 256 * MIB, MIB, UNLIMITED,
	 "a size of 1M or more, such as \"256M\", or \"unlimited\""},
	{"log-size", offsetof(struct limits, log_size), &bytes, 32 * MIB, 64 * KIB, LOG_SIZE_MAX,
	 "a size from 64K to 64G, such as \"32M\""},
	{"contested-time", offsetof(struct limits, contested_usec), &duration, 5 * USEC_PER_MINUTE, 0,
	 UNLIMITED, EXPECT_TIME},
	{"detached-time", offsetof(struct limits, detached_usec), &duration, USEC_PER_HOUR, 1, UNLIMITED,
	 "a time above 0, such as \"1h\", or \"infinity\""},
	{"retention-time", offsetof(struct limits, retention_usec), &duration, 10 * USEC_PER_MINUTE, 0,
	 UNLIMITED, EXPECT_TIME},
};

/* Where a key stands in the file. */
struct place {
	unsigned ordinal; /* it is the file's nth key, from 1 */
	char path[160];
};

/* One object of limits, as written. */
struct block {
	uint64_t values[ELEMENTSOF(settings)];
	bool given[ELEMENTSOF(settings)];
	struct place log_size; /* its ordinal is 0 if not given */
};

struct parser {
	const struct json_text *json;
	struct failure *failure;
	unsigned n_keys; /* met so far: we walk in the file's order, and stop at the first fault */
	struct policy policy;
	struct block limits;
	struct block *user_blocks;
};

_printf_(3, 4) static int refuse(const struct parser *parser, const struct place *place, const char *format,
				 ...)
{
	char cause[FAILURE_MESSAGE_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return fail(parser->failure, -EINVAL, "%s:%u: %s: %s", parser->json->name,
		    json_text_line_of_key(parser->json, place->ordinal), place->path, cause);
}

static struct place enter_key(struct parser *parser, const struct place *parent, const char *key)
{
	struct place place = {.ordinal = ++parser->n_keys};

	text_append(place.path, sizeof(place.path), "%s%s%.64s", parent ? parent->path : "",
		    parent ? "." : "", key);
	return place;
}

static int parse_text(const char *text, const struct quantity *quantity, uint64_t *ret)
{
	char word[64];

	text += strspn(text, " ");
	size_t length = strlen(text);
	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (length >= sizeof(word))
		return -EINVAL;
	*(char *)mempcpy(word, text, length) = '\0';

	if (strcasecmp(word, "unlimited") != 0 && strcasecmp(word, "infinity") != 0)
		return quantity->parse(word, ret);
	*ret = UNLIMITED;
	return 0;
}

static int parse_quantity(const json_t *value, const struct quantity *quantity, uint64_t *ret)
{
	if (json_is_string(value))
		return parse_text(json_string_value(value), quantity, ret);
	if (json_is_integer(value))
		return __builtin_mul_overflow(json_integer_value(value), quantity->unit, ret) ? -ERANGE : 0;

	double scaled = json_real_value(value) * (double)quantity->unit;
	if (!json_is_real(value) || scaled < 0 || scaled >= (double)UINT64_MAX)
		return -EINVAL;
	*ret = (uint64_t)(scaled + 0.5);
	return quantity->unit == 1 && (double)*ret != scaled ? -EINVAL : 0;
}

static int parse_setting(const struct parser *parser, const struct place *place, const char *key,
			 const json_t *value, struct block *block)
{
	char choices[256] = "";

	for (size_t i = 0; i < ELEMENTSOF(settings); i++) {
		const struct setting *setting = &settings[i];

		text_append_item(choices, sizeof(choices), setting->key);
		if (!streq(key, setting->key))
			continue;
		if (parse_quantity(value, setting->quantity, &block->values[i]) < 0 ||
		    block->values[i] < setting->min || block->values[i] > setting->max)
			return refuse(parser, place, "expected %s", setting->expected);
		block->given[i] = true;
		if (setting->offset == offsetof(struct limits, log_size))
			block->log_size = *place;
		return 0;
	}
	return refuse(parser, place, "unknown key; valid keys: %s", choices);
}

static int parse_block(struct parser *parser, const struct place *parent, json_t *object, struct block *block)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return refuse(parser, parent, "expected an object such as {\"leases\": 4}");
	json_object_foreach(object, key, value) {
		struct place place = enter_key(parser, parent, key);

		int r = parse_setting(parser, &place, key, value, block);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Lays a block over the limits that it inherits. */
static int apply_block(const struct parser *parser, const struct block *block, struct limits *limits)
{
	for (size_t i = 0; i < ELEMENTSOF(settings); i++)
		if (block->given[i])
			memcpy((char *)limits + settings[i].offset, &block->values[i], sizeof(uint64_t));

	if (limits->log_size < limits->memory)
		return 0;
	if (block->log_size.ordinal > 0)
		return refuse(parser, &block->log_size,
			      "no lease would fit; make it less than \"memory\" (%s)",
			      SIZE_TEXT(limits->memory));
	/* Whoever lowers only the memory does not mean to refuse every lease. */
	limits->log_size = limits->memory / 2;
	return 0;
}

static bool parse_id(const char *text, uint32_t *ret)
{
	uint64_t id;

	if (text[strspn(text, "0123456789")] != '\0' || parse_u64(text, &id) < 0 || id >= UINT32_MAX)
		return false;
	*ret = (uint32_t)id;
	return true;
}

static int parse_user(struct parser *parser, const struct place *place, const char *name, json_t *object)
{
	struct policy *policy = &parser->policy;
	uid_t uid;

	if (!parse_id(name, &uid)) {
		const struct passwd *user = getpwnam(name);

		if (!user)
			return refuse(parser, place, "no such user; give an existing name, or a uid");
		uid = user->pw_uid;
	}
	if (policy_limits(policy, uid) != &policy->limits)
		return refuse(parser, place, "duplicate entry for uid %u; merge the two", uid);

	policy->users[policy->n_users].uid = uid;
	return parse_block(parser, place, object, &parser->user_blocks[policy->n_users++]);
}

static int parse_users(struct parser *parser, const struct place *parent, json_t *object)
{
	size_t n = json_object_size(object);
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return refuse(parser, parent, "expected an object such as {\"alice\": {\"leases\": 8}}");
	if (n > CONFIG_USERS_MAX)
		return refuse(parser, parent, "more than %d users", CONFIG_USERS_MAX);
	if (n == 0)
		return 0;

	parser->policy.users = calloc(n, sizeof(*parser->policy.users));
	parser->user_blocks = calloc(n, sizeof(*parser->user_blocks));
	if (!parser->policy.users || !parser->user_blocks)
		return fail_oom(parser->failure);
	json_object_foreach(object, key, value) {
		struct place place = enter_key(parser, parent, key);

		int r = parse_user(parser, &place, key, value);
		if (r < 0)
			return r;
	}
	return 0;
}

static void set_group(struct policy *policy, const char *name)
{
	bool is_number = parse_id(name, &policy->group);
	const struct group *group = is_number ? getgrgid(policy->group) : getgrnam(name);

	policy->has_group = is_number || group;
	if (group)
		policy->group = group->gr_gid;
	(void)snprintf(policy->group_name, sizeof(policy->group_name), "%s", group ? group->gr_name : name);
}

static int parse_group(struct parser *parser, const struct place *place, const json_t *value)
{
	const char *name = json_string_value(value);
	char number[32];

	if (json_is_integer(value)) {
		(void)snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		name = number;
	}
	if (!name)
		return refuse(parser, place, "expected a group's name, or a gid");
	set_group(&parser->policy, name);
	if (!parser->policy.has_group)
		return refuse(parser, place, "no such group '%.64s'; give an existing name, or a gid", name);
	return 0;
}

static int parse_root(struct parser *parser, json_t *root)
{
	struct policy *policy = &parser->policy;
	const char *key;
	json_t *value;
	int r;

	if (!json_is_object(root))
		return fail(parser->failure, -EINVAL, "%s:1: expected an object such as {\"limits\": {}}",
			    parser->json->name);
	json_object_foreach(root, key, value) {
		struct place place = enter_key(parser, NULL, key);

		if (streq(key, "group"))
			r = parse_group(parser, &place, value);
		else if (streq(key, "limits"))
			r = parse_block(parser, &place, value, &parser->limits);
		else if (streq(key, "users"))
			r = parse_users(parser, &place, value);
		else
			r = refuse(parser, &place, "unknown key; valid keys: group, limits, users");
		if (r < 0)
			return r;
	}

	r = apply_block(parser, &parser->limits, &policy->limits);
	for (size_t i = 0; r == 0 && i < policy->n_users; i++) {
		policy->users[i].limits = policy->limits;
		r = apply_block(parser, &parser->user_blocks[i], &policy->users[i].limits);
	}
	return r;
}

static int refuse_size(const char *name, struct failure *failure)
{
	return fail(failure, -EFBIG, "%s: larger than the limit of %s", name, SIZE_TEXT(CONFIG_SIZE_MAX));
}

int config_parse(const char *name, const char *text, size_t size, struct policy *ret, struct failure *failure)
{
	struct json_text json = {name, text, size};
	struct parser parser = {.json = &json, .failure = failure};

	if (size > CONFIG_SIZE_MAX)
		return refuse_size(name, failure);
	json_t *root = json_text_parse(&json, failure);
	if (!root)
		return failure->error;

	config_defaults(&parser.policy);
	int r = parse_root(&parser, root);
	json_decref(root);
	free(parser.user_blocks);
	if (r < 0)
		policy_done(&parser.policy);
	else
		*ret = parser.policy;
	return r;
}

int config_load(const char *path, struct policy *ret, struct failure *failure)
{
	/* Without O_NONBLOCK, a FIFO would stop the broker here. */
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return fail(failure, negative_errno(), "%s: %m", path);
	if (!S_ISREG(st.st_mode))
		return fail(failure, -EINVAL, "%s: not a regular file", path);
	if ((uint64_t)st.st_size > CONFIG_SIZE_MAX)
		return refuse_size(path, failure);

	size_t size = (size_t)st.st_size;
	_cleanup_free_ char *text = malloc(size + 1);
	if (!text)
		return fail_oom(failure);
	int r = pread_full(fd, text, size, 0);
	if (r < 0)
		return fail(failure, r, "%s: %m", path);
	return config_parse(path, text, size, ret, failure);
}

void config_defaults(struct policy *ret)
{
	*ret = (struct policy){0};
	FOREACH_ELEMENT(setting, settings)
		memcpy((char *)&ret->limits + setting->offset, &setting->fallback, sizeof(uint64_t));
	set_group(ret, GROUP_DEFAULT);
}
