/* SPDX-License-Identifier: MIT */
#include "config.h"

#include <grp.h>
#include <jansson.h>
#include <pwd.h>
#include <stdarg.h>
#include <strings.h>
#include <sys/stat.h>

#include "cleanup.h"
#include "clock.h"
#include "fileio.h"
#include "spec.h"
#include "text.h"
#include "units.h"

#define GROUP_DEFAULT "sinkd"
#define UTF8_BOM "\xef\xbb\xbf"
#define DERIVED 0 /* a default that policy.c works out */
#define UNLIMITED UINT64_MAX

struct quantity {
	int (*parse)(const char *text, uint64_t *ret);
	const char *(*format)(uint64_t value, char buffer[static UNITS_TEXT_MAX]); /* NULL for a count */
	uint64_t unit;                                                             /* of a bare number */
};

static const struct quantity count = {parse_u64, NULL, 1}, bytes = {parse_size, format_size, 1},
			     duration = {parse_duration, format_duration, USEC_PER_SEC};

#define EXPECT_COUNT "a whole number such as 4, or \"unlimited\""
#define EXPECT_TIME "a time such as \"30s\" or \"5min\", or \"infinity\""

static const struct setting {
	const char *key;
	size_t offset;
	const struct quantity *quantity;
	uint64_t fallback, min, max;
	const char *expected;
} settings[] = {
	{"leases", offsetof(struct limits, leases), &count, LEASES_DEFAULT, 0, UNLIMITED, EXPECT_COUNT},
	{"readers", offsetof(struct limits, readers), &count, 8, 0, UNLIMITED, EXPECT_COUNT},
	{"memory", offsetof(struct limits, memory), &bytes, DERIVED, MIB, UNLIMITED,
	 "a size of 1M or more, such as \"256M\", or \"unlimited\""},
	{"log-size", offsetof(struct limits, log_size), &bytes, DERIVED, 64 * KIB, LOG_SIZE_MAX,
	 "a size from 64K to 64G, such as \"32M\""},
	{"contested-time", offsetof(struct limits, contested_usec), &duration, 5 * USEC_PER_MINUTE, 0,
	 UNLIMITED, EXPECT_TIME},
	{"slice-time", offsetof(struct limits, slice_usec), &duration, 10 * USEC_PER_SEC, 100 * USEC_PER_MSEC,
	 UNLIMITED, "a time of 100ms or more, such as \"10s\", or \"infinity\""},
	{"detached-time", offsetof(struct limits, detached_usec), &duration, USEC_PER_HOUR, 1, UNLIMITED,
	 "a time above 0, such as \"1h\", or \"infinity\""},
	{"retention-time", offsetof(struct limits, retention_usec), &duration, 10 * USEC_PER_MINUTE, 0,
	 UNLIMITED, EXPECT_TIME},
};

/* Where a key stands in the file, as in "users.alice.memory". */
struct place {
	char path[160];
};

/* One object of limits, as written. */
struct block {
	uint64_t values[ELEMENTSOF(settings)];
	bool given[ELEMENTSOF(settings)];
	struct place log_size; /* empty if not given */
};

/* One pass over the file, which stops at the first fault. */
struct walk {
	const char *name;
	struct failure *failure;
	struct policy policy;
	struct block limits;
	struct block *user_blocks;
};

_printf_(3, 4) static int refuse(const struct walk *walk, const struct place *place, const char *format, ...)
{
	char cause[FAILURE_MESSAGE_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return fail(walk->failure, -EINVAL, "%s: %s: %s", walk->name, place->path, cause);
}

static struct place enter_key(const struct place *parent, const char *key)
{
	struct place place = {0};

	text_append(place.path, sizeof(place.path), "%s%s%.64s", parent ? parent->path : "",
		    parent ? "." : "", key);
	return place;
}

static bool key_is(const char *key, const char *name)
{
	return strcasecmp(key, name) == 0;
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

static int parse_setting(const struct walk *walk, const struct place *place, const char *key,
			 const json_t *value, struct block *block)
{
	char choices[256] = "";

	for (size_t i = 0; i < ELEMENTSOF(settings); i++) {
		const struct setting *setting = &settings[i];

		text_append_item(choices, sizeof(choices), setting->key);
		if (!key_is(key, setting->key))
			continue;
		if (block->given[i])
			return refuse(walk, place, "duplicate key; keep one of the two");
		if (parse_quantity(value, setting->quantity, &block->values[i]) < 0 ||
		    block->values[i] < setting->min || block->values[i] > setting->max)
			return refuse(walk, place, "expected %s", setting->expected);
		block->given[i] = true;
		if (setting->offset == offsetof(struct limits, log_size))
			block->log_size = *place;
		return 0;
	}
	return refuse(walk, place, "unknown key; valid keys: %s", choices);
}

static int parse_block(struct walk *walk, const struct place *parent, json_t *object, struct block *block)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return refuse(walk, parent, "expected an object such as {\"leases\": 4}");
	json_object_foreach(object, key, value) {
		struct place place = enter_key(parent, key);

		int r = parse_setting(walk, &place, key, value, block);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Lays a block over the limits that it inherits. */
static int apply_block(const struct walk *walk, const struct block *block, struct limits *limits)
{
	for (size_t i = 0; i < ELEMENTSOF(settings); i++)
		if (block->given[i])
			memcpy((char *)limits + settings[i].offset, &block->values[i], sizeof(uint64_t));

	if (!*block->log_size.path && !*walk->limits.log_size.path)
		limits->log_size = limits_default_log_size(limits);
	if (limits->log_size < limits->memory)
		return 0;
	if (*block->log_size.path)
		return refuse(walk, &block->log_size, "no lease would fit; make it less than \"memory\" (%s)",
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

static int parse_user(struct walk *walk, const struct place *place, const char *name, json_t *object)
{
	struct policy *policy = &walk->policy;
	uid_t uid;

	if (!parse_id(name, &uid)) {
		const struct passwd *user = getpwnam(name);

		if (!user)
			return refuse(walk, place, "no such user; give an existing name, or a uid");
		uid = user->pw_uid;
	}
	if (policy_limits(policy, uid) != &policy->limits)
		return refuse(walk, place, "duplicate entry for uid %u; merge the two", uid);

	policy->users[policy->n_users].uid = uid;
	return parse_block(walk, place, object, &walk->user_blocks[policy->n_users++]);
}

static int parse_users(struct walk *walk, const struct place *parent, json_t *object)
{
	size_t n = json_object_size(object);
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return refuse(walk, parent, "expected an object such as {\"alice\": {\"leases\": 8}}");
	if (n > CONFIG_USERS_MAX)
		return refuse(walk, parent, "more than %d users", CONFIG_USERS_MAX);
	if (n == 0)
		return 0;

	walk->policy.users = calloc(n, sizeof(*walk->policy.users));
	walk->user_blocks = calloc(n, sizeof(*walk->user_blocks));
	if (!walk->policy.users || !walk->user_blocks)
		return fail_oom(walk->failure);
	json_object_foreach(object, key, value) {
		struct place place = enter_key(parent, key);

		int r = parse_user(walk, &place, key, value);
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

static int parse_group(struct walk *walk, const struct place *place, json_t *value)
{
	const char *name = json_string_value(value);
	char number[32];

	if (json_is_integer(value)) {
		(void)snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		name = number;
	}
	if (!name)
		return refuse(walk, place, "expected a group's name, or a gid");
	set_group(&walk->policy, name);
	if (!walk->policy.has_group)
		return refuse(walk, place, "no such group '%.64s'; give an existing name, or a gid", name);
	return 0;
}

static int parse_limits(struct walk *walk, const struct place *place, json_t *value)
{
	return parse_block(walk, place, value, &walk->limits);
}

static int parse_root(struct walk *walk, json_t *root)
{
	static const struct {
		const char *key;
		int (*parse)(struct walk *walk, const struct place *place, json_t *value);
	} sections[] = {{"group", parse_group}, {"limits", parse_limits}, {"users", parse_users}};
	bool given[ELEMENTSOF(sections)] = {0};
	struct policy *policy = &walk->policy;
	const char *key;
	json_t *value;
	int r;

	if (!json_is_object(root))
		return fail(walk->failure, -EINVAL, "%s: expected an object such as {\"limits\": {}}",
			    walk->name);
	json_object_foreach(root, key, value) {
		struct place place = enter_key(NULL, key);
		size_t i = 0;

		while (i < ELEMENTSOF(sections) && !key_is(key, sections[i].key))
			i++;
		if (i == ELEMENTSOF(sections))
			return refuse(walk, &place, "unknown key; valid keys: group, limits, users");
		if (given[i])
			return refuse(walk, &place, "duplicate key; keep one of the two");
		given[i] = true;
		r = sections[i].parse(walk, &place, value);
		if (r < 0)
			return r;
	}

	r = apply_block(walk, &walk->limits, &policy->limits);
	for (size_t i = 0; r == 0 && i < policy->n_users; i++) {
		policy->users[i].limits = policy->limits;
		r = apply_block(walk, &walk->user_blocks[i], &policy->users[i].limits);
	}
	return r;
}

static int refuse_size(const char *name, struct failure *failure)
{
	return fail(failure, -EFBIG, "%s: larger than the limit of %s", name, SIZE_TEXT(CONFIG_SIZE_MAX));
}

static const char *syntax_advice(const json_error_t *error)
{
	switch (json_error_code(error)) {
	case json_error_duplicate_key:
		return "keep one of the two";
	case json_error_invalid_utf8:
		return "save the file as UTF-8";
	case json_error_premature_end_of_input:
		return "close every bracket, or write {} for the built-in settings";
	default:
		return "JSON has no comments, no comma before a }, and quotes round every word";
	}
}

int config_parse(struct config_source source, const char *text, size_t size, struct policy *ret,
		 struct failure *failure)
{
	const char *name = source.path;
	struct walk walk = {.name = name, .failure = failure};
	size_t mark = strlen(UTF8_BOM);
	json_error_t error;

	if (size > CONFIG_SIZE_MAX)
		return refuse_size(name, failure);
	if (size < mark || memcmp(text, UTF8_BOM, mark) != 0)
		mark = 0;
	json_t *root = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
	if (!root)
		return fail(failure, -EINVAL, "%s:%d:%d: %s; %s", name, error.line, error.column, error.text,
			    syntax_advice(&error));

	config_defaults(source.n_cpus, &walk.policy);
	int r = parse_root(&walk, root);
	json_decref(root);
	free(walk.user_blocks);
	if (r < 0)
		policy_done(&walk.policy);
	else
		*ret = walk.policy;
	return r;
}

int config_load(struct config_source source, struct policy *ret, struct failure *failure)
{
	const char *path = source.path;
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 && errno == ENOENT && source.optional) {
		config_defaults(source.n_cpus, ret);
		return 0;
	}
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
	return config_parse(source, text, size, ret, failure);
}

void config_defaults(unsigned n_cpus, struct policy *ret)
{
	*ret = (struct policy){0};
	FOREACH_ELEMENT(setting, settings)
		memcpy((char *)&ret->limits + setting->offset, &setting->fallback, sizeof(uint64_t));
	ret->limits.memory = limits_default_memory(n_cpus);
	ret->limits.log_size = limits_default_log_size(&ret->limits);
	set_group(ret, GROUP_DEFAULT);
}

static json_t *describe_value(const struct quantity *quantity, uint64_t value)
{
	char text[UNITS_TEXT_MAX];
	uint64_t read_back;

	if (value == UNLIMITED)
		return json_string("unlimited");
	/* People's units round, so they serve only where they give the exact value. */
	if (quantity->format && quantity->parse(quantity->format(value, text), &read_back) == 0 &&
	    read_back == value)
		return json_string(text);
	if (quantity->unit > 1)
		return json_real((double)value / (double)quantity->unit);
	return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

static json_t *describe_limits(const struct limits *limits)
{
	json_t *object = json_object();

	FOREACH_ELEMENT(setting, settings) {
		uint64_t value;

		memcpy(&value, (const char *)limits + setting->offset, sizeof(value));
		(void)json_object_set_new(object, setting->key, describe_value(setting->quantity, value));
	}
	return object;
}

int config_print(const struct policy *policy, FILE *file)
{
	json_t *users = json_object();

	for (size_t i = 0; i < policy->n_users; i++) {
		char uid[16];

		(void)snprintf(uid, sizeof(uid), "%u", policy->users[i].uid);
		(void)json_object_set_new(users, uid, describe_limits(&policy->users[i].limits));
	}

	json_auto_t *root = json_pack("{s:o*, s:o, s:o}", "group",
				      policy->has_group ? json_string(policy->group_name) : NULL, "limits",
				      describe_limits(&policy->limits), "users", users);
	return json_dumpf(root, file, JSON_INDENT(2) | JSON_ENSURE_ASCII) < 0 || fputc('\n', file) == EOF
		       ? -EIO
		       : 0;
}
