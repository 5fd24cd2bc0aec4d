/* SPDX-License-Identifier: MIT */
/* Writes a request as the options of Acquire. */
#include "request.h"

static const struct {
	const char *key;
	char type;
} options[OPTIONS] = {
	[OPTION_INHERIT] = {"inherit", 'b'},
	[OPTION_ON_EXEC] = {"on-exec", 'b'},
	[OPTION_START] = {"start", 'b'},
	[OPTION_USER] = {"user", 'b'},
	[OPTION_KERNEL] = {"kernel", 'b'},
	[OPTION_DETACH] = {"detach", 'b'},
	[OPTION_SHARE] = {"share", 'b'},
	[OPTION_AUX_SIZE] = {"aux-size", 't'},
	[OPTION_LOG_SIZE] = {"log-size", 't'},
	[OPTION_FLIGHT_SIZE] = {"flight-size", 't'},
	[OPTION_WAIT] = {"wait-usec", 't'},
	[OPTION_DURATION] = {"duration-usec", 't'},
	[OPTION_MAX_BYTES] = {"max-bytes", 't'},

	[OPTION_CPUS] = {"cpus", 's'},
	[OPTION_DRAIN] = {"drain", 's'},
	[OPTION_PRIORITY] = {"priority", 's'},
	[OPTION_NAME] = {"name", 's'},
	[OPTION_WAIT_CHILDREN] = {"wait-children", 'b'},
	[OPTION_CHILDREN] = {"children", 'b'},
	[OPTION_UNIT] = {"unit", 's'},
	[OPTION_USER_UNIT] = {"user-unit", 's'},
};

static const char *const filter_kinds[] = {
	[SINKD_FILTER_RANGE] = "filter",
	[SINKD_FILTER_START] = "start",
	[SINKD_FILTER_STOP] = "stop",
};

const char *option_key(enum request_option option)
{
	return options[option].key;
}

static int append_value(sd_bus_message *message, enum request_option option, const struct value *value)
{
	const char *key = options[option].key;

	if (!value->set)
		return 0;
	if (options[option].type == 's')
		return sd_bus_message_append(message, "{sv}", key, "s", value->text);
	if (options[option].type == 'b')
		return sd_bus_message_append(message, "{sv}", key, "b", (int)value->number);
	return sd_bus_message_append(message, "{sv}", key, "t", value->number);
}

static int append_target(sd_bus_message *message, const struct sinkd_request *request)
{
	if (request->cgroup_fd >= 0)
		return sd_bus_message_append(message, "{sv}", "cgroup", "h", request->cgroup_fd);
	if (request->tid > 0)
		return sd_bus_message_append(message, "{sv}", "pid", "u", (uint32_t)request->tid);
	if (request->pidfd < 0)
		return 0;

	int r = sd_bus_message_append(message, "{sv}", "pidfd", "h", request->pidfd);
	if (r >= 0 && request->launched && !request->values[OPTION_ON_EXEC].set)
		r = append_value(message, OPTION_ON_EXEC, &(struct value){.set = true, .number = true});
	return r;
}

static int append_scope(sd_bus_message *message, const struct sinkd_request *request)
{
	bool has_task = request->pidfd >= 0 || request->tid > 0;

	if (!has_task && request->scope != SINKD_SCOPE_CPUS) /* a cgroup or a unit implies its scope */
		return 0;
	return sd_bus_message_append(message, "{sv}", "scope", "s", sinkd_scope_name(request->scope));
}

/* How many of the further processes there is room to send as pidfds. */
static size_t count_pidfds(const struct sinkd_request *request)
{
	return MIN(request->n_others, MESSAGE_FDS_MAX - 1 - request->n_filters);
}

static int append_pidfd(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	return sd_bus_message_append(message, "h", request->others[index].pidfd);
}

static int append_pid(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	return sd_bus_message_append(message, "u",
				     (uint32_t)request->others[count_pidfds(request) + index].pid);
}

static int append_sink(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	return sd_bus_message_append(message, "s", request->sinks[index]);
}

static int append_term(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	return sd_bus_message_append(message, "{st}", request->terms[index].name,
				     request->terms[index].value);
}

static int append_filter(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	const struct filter *filter = &request->filters[index];

	int r = sd_bus_message_open_container(message, 'a', "{sv}");
	if (r >= 0)
		r = sd_bus_message_append(message, "{sv}{sv}", "kind", "s", filter_kinds[filter->kind],
					  "offset", "t", filter->offset);
	if (r >= 0 && filter->size > 0)
		r = sd_bus_message_append(message, "{sv}", "size", "t", filter->size);
	if (r >= 0 && filter->fd >= 0)
		r = sd_bus_message_append(message, "{sv}", "file", "h", filter->fd);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_sample(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	const struct sample *sample = &request->samples[index];
	const char *rate = sample->flags & SINKD_SAMPLE_FREQUENCY ? "frequency" : "period";
	int user = (sample->flags & SINKD_SAMPLE_USER) != 0;
	int kernel = (sample->flags & SINKD_SAMPLE_KERNEL) != 0;

	int r = sd_bus_message_open_container(message, 'a', "{sv}");
	if (r >= 0)
		r = sd_bus_message_append(message, "{sv}", "name", "s", sample->name);
	if (r >= 0 && sample->rate > 0)
		r = sd_bus_message_append(message, "{sv}", rate, "t", sample->rate);
	if (r >= 0 && (user || kernel))
		r = sd_bus_message_append(message, "{sv}{sv}", "user", "b", user, "kernel", "b", kernel);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_build_id(sd_bus_message *message, const struct build_id *id)
{
	int r = sd_bus_message_open_container(message, 'e', "sv");
	if (r >= 0)
		r = sd_bus_message_append(message, "s", "build-id");
	if (r >= 0)
		r = sd_bus_message_open_container(message, 'v', "ay");
	if (r >= 0)
		r = sd_bus_message_append_array(message, 'y', id->bytes, id->size);
	if (r >= 0)
		r = sd_bus_message_close_container(message);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_trigger(sd_bus_message *message, const struct sinkd_request *request, size_t index)
{
	const struct trigger *trigger = &request->triggers[index];

	int r = sd_bus_message_open_container(message, 'a', "{sv}");
	if (r >= 0)
		r = sd_bus_message_append(message, "{sv}{sv}{sv}{sv}{sv}", "kind", "s",
					  sinkd_trigger_kind_name(trigger->kind), "name", "s", trigger->name,
					  "inode", "t", trigger->inode, "offset", "t", trigger->offset,
					  "limit-usec", "t", trigger->limit_usec);
	if (r >= 0)
		r = append_build_id(message, &trigger->build_id);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

/* An option that is an array. */
struct list {
	const char *key;
	const char *signature;
	size_t count;
	int (*append)(sd_bus_message *message, const struct sinkd_request *request, size_t index);
};

static int append_list(sd_bus_message *message, const struct sinkd_request *request, const struct list *list)
{
	int r = sd_bus_message_open_container(message, 'e', "sv");
	if (r >= 0)
		r = sd_bus_message_append(message, "s", list->key);
	if (r >= 0)
		r = sd_bus_message_open_container(message, 'v', list->signature);
	if (r >= 0)
		r = sd_bus_message_open_container(message, 'a', list->signature + 1);
	for (size_t i = 0; r >= 0 && i < list->count; i++)
		r = list->append(message, request, i);
	for (unsigned depth = 3; r >= 0 && depth > 0; depth--)
		r = sd_bus_message_close_container(message);
	return r;
}

int request_append(const struct sinkd_request *request, sd_bus_message *message)
{
	const struct list lists[] = {
		{"pidfds", "ah", count_pidfds(request), append_pidfd},
		{"pids", "au", request->n_others - count_pidfds(request), append_pid},
		{"sinks", "as", request->n_sinks, append_sink},
		{"terms", "a{st}", request->n_terms, append_term},
		{"filters", "aa{sv}", request->n_filters, append_filter},
		{"samples", "aa{sv}", request->n_samples, append_sample},
		{"triggers", "aa{sv}", request->n_triggers, append_trigger},
	};

	int r = sd_bus_message_open_container(message, 'a', "{sv}");
	if (r >= 0 && request->interactive.set)
		r = sd_bus_message_set_allow_interactive_authorization(message,
								       (int)request->interactive.number);
	if (r >= 0)
		r = append_target(message, request);
	if (r >= 0)
		r = append_scope(message, request);
	for (enum request_option option = 0; r >= 0 && option < OPTIONS; option++)
		r = append_value(message, option, &request->values[option]);
	FOREACH_ELEMENT(list, lists)
		if (r >= 0 && list->count > 0)
			r = append_list(message, request, list);
	return r < 0 ? r : sd_bus_message_close_container(message);
}
