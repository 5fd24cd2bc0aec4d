/* SPDX-License-Identifier: MIT */
#include "flags.h"

#include <unistd.h>

#include "clock.h"
#include "cpuset.h"
#include "moment.h"
#include "names.h"
#include "text.h"
#include "units.h"

#define LEASE_NAME_MAX 64
#define UNIT_NAME_MAX 255
#define DELAY_TEXT_MAX 512
#define PIDS_TEXT_MAX 1024
#define LAST_STEPS_MAX 1000000
#define SLICES_MAX 100000000
#define FREQUENCY_MAX 100000 /* the daemon lowers it to the kernel's limit */

static int parse_task(const char *flag, const char *value, pid_t *ret, struct failure *failure)
{
	uint64_t id;

	if (parse_u64(value, &id) < 0 || id == 0 || id > INT_MAX)
		return fail(failure, -EINVAL, "%s takes a positive number, not '%s'", flag, value);
	*ret = (pid_t)id;
	return 0;
}

static int parse_bytes(const char *flag, const char *value, uint64_t *ret, struct failure *failure)
{
	if (parse_size(value, ret) < 0 || *ret == 0)
		return fail(failure, -EINVAL, "%s takes a size above 0, such as 16M, not '%s'", flag, value);
	return 0;
}

static int parse_time(const char *flag, const char *value, uint64_t *ret, struct failure *failure)
{
	if (parse_duration(value, ret) < 0)
		return fail(failure, -EINVAL, "%s takes a time such as 30s or 5min, not '%s'", flag, value);
	return 0;
}

static int parse_path(const char *flag, const char *value, const char **ret, struct failure *failure)
{
	if (*value == '\0' || strlen(value) >= PATH_MAX)
		return fail(failure, -EINVAL, "%s takes a path of 1 to %d bytes", flag, PATH_MAX - 1);
	*ret = value;
	return 0;
}

static int add_pid(struct options *options, const char *value, struct failure *failure)
{
	pid_t pid = 0;

	int r = parse_task("-p", value, &pid, failure);
	if (r < 0)
		return r;
	for (size_t i = 0; i < options->n_pids; i++)
		if (options->pids[i] == pid)
			return 0;
	if (options->n_pids == PIDS_MAX)
		return fail(failure, -EINVAL, "-p takes at most %d processes: use --children, --unit or -G",
			    PIDS_MAX);
	options->pids[options->n_pids++] = pid;
	return 0;
}

static int add_pids(struct options *options, const char *value, struct failure *failure)
{
	char copy[PIDS_TEXT_MAX] = "", *rest = copy;
	int r = 0;

	if (strlen(value) >= sizeof(copy))
		return fail(failure, -EINVAL, "-p takes at most %d processes: use --children, --unit or -G",
			    PIDS_MAX);
	text_append(copy, sizeof(copy), "%s", value);
	while (r >= 0 && rest)
		r = add_pid(options, strsep(&rest, ","), failure);
	return r;
}

static int set_tid(struct options *options, const char *value, struct failure *failure)
{
	if (options->tid > 0 || strchr(value, ','))
		return fail(failure, -EINVAL,
			    "-t takes one id: for several threads, trace their process with -p");
	return parse_task("-t", value, &options->tid, failure);
}

static int set_unit(struct options *options, const char *value, struct failure *failure)
{
	if (*value == '\0' || strlen(value) > UNIT_NAME_MAX || !text_is_printable(value))
		return fail(failure, -EINVAL, "--unit takes a unit's name, of at most %d bytes",
			    UNIT_NAME_MAX);
	options->unit = value;
	return 0;
}

static int set_cgroup(struct options *options, const char *value, struct failure *failure)
{
	if (options->cgroup || strchr(value, ','))
		return fail(failure, -EINVAL, "-G takes one cgroup, which stands for all the events");
	return parse_path("-G", value, &options->cgroup, failure);
}

static int set_cpus(struct options *options, const char *value, struct failure *failure)
{
	struct cpuset set;

	if (cpuset_parse(value, &set) < 0 || cpuset_count(&set) == 0)
		return fail(failure, -EINVAL, "-C takes a list of CPUs below %u, such as 0-3,6, not '%s'",
			    CPUS_MAX, value);
	options->cpus = value;
	return 0;
}

static int add_events(struct options *options, const char *value, struct failure *failure)
{
	return events_parse(&options->events, value, failure);
}

static int set_period(struct options *options, const char *value, struct failure *failure)
{
	if (parse_u64(value, &options->period) < 0 || options->period == 0)
		return fail(failure, -EINVAL, "-c takes a number above 0, not '%s'", value);
	return 0;
}

static int set_frequency(struct options *options, const char *value, struct failure *failure)
{
	if (streq(value, "max"))
		options->frequency = FREQUENCY_MAX;
	else if (parse_u64(value, &options->frequency) < 0 || options->frequency == 0)
		return fail(failure, -EINVAL, "-F takes a number above 0, or max, not '%s'", value);
	return 0;
}

static int add_verbosity(struct options *options, _unused_ const char *value,
			 _unused_ struct failure *failure)
{
	options->verbosity++;
	return 0;
}

static int add_sinks(struct options *options, const char *value, struct failure *failure)
{
	return events_add_sinks(&options->events, value, failure);
}

static int add_filters(struct options *options, const char *value, struct failure *failure)
{
	return filters_parse(&options->filters, value, failure);
}

static int add_trigger(struct options *options, const char *value, struct failure *failure)
{
	return triggers_parse(&options->triggers, value, failure);
}

static int set_kept(struct options *options, const char *value, struct failure *failure)
{
	options->kept = true;
	if (value && (parse_u64(value, &options->kept_number) < 0 || options->kept_number == 0))
		return fail(failure, -EINVAL,
			    "--kept takes a snapshot's number, as 'sinkctl leases' shows it, not '%s'",
			    value);
	return 0;
}

/* As in perf, a bare number counts pages. */
static bool parse_pages(const char *text, uint64_t *ret_bytes)
{
	if (parse_u64(text, ret_bytes) >= 0)
		return *ret_bytes > 0 && !__builtin_mul_overflow(*ret_bytes, getpagesize(), ret_bytes);
	return parse_size(text, ret_bytes) >= 0 && *ret_bytes > 0;
}

/* perf's first number sizes the ring for side-band records, which the daemon sizes itself. */
static int set_ring_size(struct options *options, const char *value, struct failure *failure)
{
	const char *comma = strchrnul(value, ',');
	char first[UNITS_TEXT_MAX] = "";
	uint64_t unused;

	text_append(first, sizeof(first), "%.*s", (int)MIN(comma - value, UNITS_TEXT_MAX), value);
	if (*comma != ',' && parse_pages(first, &unused)) {
		options->side_band_size = value;
		return 0;
	}
	if (*comma != ',' || (*first && !parse_pages(first, &unused)) ||
	    !parse_pages(comma + 1, &options->aux_size))
		return fail(failure, -EINVAL, "-m takes a comma and a size, as in -m,16M, not '%s'", value);
	return 0;
}

static int set_drain(struct options *options, const char *value, struct failure *failure)
{
	static const char *const names[] = {[SINKD_DRAIN_AUTO] = "auto",
					    [SINKD_DRAIN_GAPLESS] = "gapless",
					    [SINKD_DRAIN_OFF] = "off",
					    [SINKD_DRAIN_EXACT] = "exact"};
	int index = name_lookup(names, ELEMENTSOF(names), value);

	if (index < 0)
		return fail(failure, -EINVAL, "--drain takes auto, gapless, exact or off, not '%s'", value);
	options->drain = (enum sinkd_drain)index;
	return 0;
}

static int set_priority(struct options *options, const char *value, struct failure *failure)
{
	static const char *const names[] = {[SINKD_PRIORITY_NORMAL] = "normal",
					    [SINKD_PRIORITY_BACKGROUND] = "background",
					    [SINKD_PRIORITY_HIGH] = "high"};
	int index = name_lookup(names, ELEMENTSOF(names), value);

	if (index < 0)
		return fail(failure, -EINVAL, "--priority takes background, normal or high, not '%s'", value);
	options->priority = (enum sinkd_priority)index;
	return 0;
}

static int set_log_size(struct options *options, const char *value, struct failure *failure)
{
	return parse_bytes("--log-size", value, &options->log_size, failure);
}

static int set_flight(struct options *options, const char *value, struct failure *failure)
{
	return parse_bytes("--flight", value, &options->flight_size, failure);
}

static int set_max_size(struct options *options, const char *value, struct failure *failure)
{
	return parse_bytes("--max-size", value, &options->max_size, failure);
}

static int set_name(struct options *options, const char *value, struct failure *failure)
{
	if (value[strspn(value, "0123456789")] == '\0' || strlen(value) > LEASE_NAME_MAX ||
	    !text_is_printable(value))
		return fail(failure, -EINVAL,
			    "--name takes at most %d bytes of printable UTF-8 that are not all digits",
			    LEASE_NAME_MAX);
	options->name = value;
	return 0;
}

static int set_wait(struct options *options, const char *value, struct failure *failure)
{
	return parse_time("--wait", value ? value : "infinity", &options->wait_usec, failure);
}

static int set_duration(struct options *options, const char *value, struct failure *failure)
{
	int r = parse_time("--duration", value, &options->duration_usec, failure);

	if (r >= 0 && options->duration_usec == 0)
		return fail(failure, -EINVAL, "--duration takes a time above 0");
	return r;
}

static bool add_toggle(struct delay *delay, const char *msec_text)
{
	uint64_t usec;

	if (!msec_text || delay->n_toggles == DELAY_TOGGLES_MAX || parse_u64(msec_text, &usec) < 0 ||
	    usec > INT_MAX)
		return false;
	usec *= USEC_PER_MSEC;
	if (delay->n_toggles > 0 && usec <= delay->toggles_usec[delay->n_toggles - 1])
		return false;
	delay->toggles_usec[delay->n_toggles++] = usec;
	return true;
}

static int set_delay(struct options *options, const char *value, struct failure *failure)
{
	char copy[DELAY_TEXT_MAX] = "", *rest = copy;
	bool valid = strlen(value) < sizeof(copy);

	options->delay = (struct delay){.given = !streq(value, "0")};
	if (streq(value, "0") || streq(value, "-1"))
		return 0;
	if (add_toggle(&options->delay, value))
		return 0;

	text_append(copy, sizeof(copy), "%s", value);
	while (valid && rest) {
		char *range = strsep(&rest, ",");

		valid = add_toggle(&options->delay, strsep(&range, "-")) &&
			add_toggle(&options->delay, range);
	}
	if (!valid)
		return fail(
			failure, -EINVAL,
			"-D takes milliseconds, -1, or up to %d rising ranges such as 10-20,30-40, not '%s'",
			DELAY_TOGGLES_MAX / 2, value);
	return 0;
}

static int set_control(struct options *options, const char *value, struct failure *failure)
{
	return control_parse(value, &options->control, failure);
}

static int set_snapshots(struct options *options, const char *value, struct failure *failure)
{
	options->snapshots = true;
	if (value && *value == 'e') {
		options->snapshot_on_exit = true;
		value++;
	}
	return value && *value ? parse_bytes("-S", value, &options->flight_size, failure) : 0;
}

static int set_output(struct options *options, const char *value, struct failure *failure)
{
	return parse_path("-o", value, &options->output, failure);
}

static int set_summary(struct options *options, const char *value, struct failure *failure)
{
	return parse_path("--summary", value, &options->summary, failure);
}

static int set_thread(struct options *options, const char *value, struct failure *failure)
{
	if (options->tid > 0 || strchr(value, ','))
		return fail(failure, -EINVAL, "--thread takes one id; leave it out for all threads");
	return parse_task("--thread", value, &options->tid, failure);
}

static int set_symfs(struct options *options, const char *value, struct failure *failure)
{
	return parse_path("--symfs", value, &options->symfs, failure);
}

static int set_binary(struct options *options, const char *value, struct failure *failure)
{
	return parse_path("--binary", value, &options->binary, failure);
}

static int parse_count(const char *flag, const char *value, size_t most, size_t *ret, struct failure *failure)
{
	uint64_t count;

	if (parse_u64(value, &count) < 0 || count == 0 || count > most)
		return fail(failure, -EINVAL, "%s takes a number from 1 to %zu, not '%s'", flag, most, value);
	*ret = count;
	return 0;
}

static int set_last(struct options *options, const char *value, struct failure *failure)
{
	return parse_count("--last", value, LAST_STEPS_MAX, &options->last, failure);
}

static int set_max_slices(struct options *options, const char *value, struct failure *failure)
{
	return parse_count("--max-slices", value, SLICES_MAX, &options->max_slices, failure);
}

static int set_percent_limit(struct options *options, const char *value, struct failure *failure)
{
	char *end;

	options->percent_limit = strtod(value, &end);
	if (end == value || *end != '\0' || !(options->percent_limit >= 0 && options->percent_limit <= 100))
		return fail(failure, -EINVAL, "--percent-limit takes a number from 0 to 100, not '%s'",
			    value);
	return 0;
}

static int set_format(struct options *options, const char *value, struct failure *failure)
{
	static const char *const names[] = {[FORMAT_FLAMEGRAPH] = "flamegraph", [FORMAT_FOLDED] = "folded",
					    [FORMAT_TIMELINE] = "timeline",     [FORMAT_LCOV] = "lcov",
					    [FORMAT_AUTOFDO] = "autofdo",       [FORMAT_BOLT] = "bolt"};
	int index = name_lookup(names, ELEMENTSOF(names), value);

	if (index < 0)
		return fail(failure, -EINVAL, "--format takes " EXPORT_FORMATS ", not '%s'", value);
	options->format = (enum export_format)index;
	return 0;
}

static int set_since(struct options *options, const char *value, struct failure *failure)
{
	return moment_parse(value, now_usec(CLOCK_REALTIME), &options->since_usec, failure);
}

#define RECORD SYNTAX_RECORD
#define DECODER (SYNTAX_REPORT | SYNTAX_EXPORT)
#define REQUEST (SYNTAX_RECORD | SYNTAX_ACQUIRE)
#define WRITER (SYNTAX_RECORD | SYNTAX_ATTACH | SYNTAX_SNAPSHOT | SYNTAX_CONVERT)
#define PROMPTER (REQUEST | SYNTAX_ATTACH | SYNTAX_SNAPSHOT | SYNTAX_LEASE)
#define VALUE(parser) parser, 0
#define SWITCH(field) NULL, offsetof(struct options, field)

const struct flag flags[] = {
	{REQUEST, 'p', "pid", "PIDS", "Trace running processes, and the children that they make",
	 VALUE(add_pids)},
	{REQUEST, 0, "children", NULL, "With -p: also the descendants that exist already", SWITCH(children)},
	{REQUEST, 't', "tid", "TID", "Trace one running thread", VALUE(set_tid)},
	{REQUEST, 0, "unit", "UNIT", "Trace every process of a service, scope or slice", VALUE(set_unit)},
	{REQUEST, 0, "user", NULL, "With --unit: it is one of your own service manager's", SWITCH(user_unit)},
	{REQUEST, 'G', "cgroup", "PATH", "Trace every process in a cgroup, such as a container's",
	 VALUE(set_cgroup)},
	{REQUEST, 'a', "all-cpus", NULL, "Trace everything on every CPU", SWITCH(all_cpus)},
	{REQUEST, 'C', "cpu", "CPUS", "Trace everything on these CPUs, such as 0-3,6", VALUE(set_cpus)},
	{REQUEST, 0, "per-thread", NULL, "Do not follow new threads and children", SWITCH(per_thread)},
	{REQUEST, 'i', "no-inherit", NULL, "The same as --per-thread", SWITCH(per_thread)},
	{REQUEST, 0, "wait-children", NULL, "Go on until the target's last child has exited too",
	 SWITCH(wait_children)},

	{REQUEST, 'e', "event", "EVENT", "cs_etm/@SINK,TERMS/uk, cpu-clock, page-faults or cycles",
	 VALUE(add_events)},
	{REQUEST, 0, "all-user", NULL, "Give every event the modifier u", SWITCH(all_levels.user)},
	{REQUEST, 0, "all-kernel", NULL, "Give every event the modifier k", SWITCH(all_levels.kernel)},
	{REQUEST, 'c', "count", "N", "Period of the sampling events that have no rate", VALUE(set_period)},
	{REQUEST, 'F', "freq", "HZ", "Their frequency, instead", VALUE(set_frequency)},
	{REQUEST, 0, "filter", "FILTER", "Trace only some code: 'filter SYMBOL @ FILE'", VALUE(add_filters)},
	{REQUEST, 0, "sink", "SINKS", "Use these sinks, and only the CPUs that reach them", VALUE(add_sinks)},
	{REQUEST, 'm', "mmap-pages", ",SIZE", "Size of each CPU's trace buffer, as in -m,16M",
	 VALUE(set_ring_size)},
	{REQUEST, 0, "drain", "MODE", "auto, gapless (pauses the target), exact (takes a CPU too) or off",
	 VALUE(set_drain)},
	{REQUEST, 0, "log-size", "SIZE", "Trace that sinkd keeps for slow and late readers",
	 VALUE(set_log_size)},
	{REQUEST, 0, "flight", "SIZE", "Keep only the newest SIZE of trace", VALUE(set_flight)},
	{REQUEST, 0, "trigger", "EVENT", "Keep a snapshot at crash, call:SYMBOL or slow:SYMBOL:TIME",
	 VALUE(add_trigger)},

	{REQUEST, 0, "wait", "[TIME]", "Queue for a busy sink instead of failing", VALUE(set_wait)},
	{REQUEST, 0, "priority", "LEVEL", "background, normal or high", VALUE(set_priority)},
	{REQUEST | SYNTAX_ATTACH, 0, "duration", "TIME", "Stop after this long", VALUE(set_duration)},
	{REQUEST | SYNTAX_ATTACH, 0, "max-size", "SIZE", "Stop after this much trace", VALUE(set_max_size)},
	{REQUEST, 0, "name", "NAME", "Name the lease, for attach and the other commands", VALUE(set_name)},
	{RECORD, 0, "share", NULL, "Read from an equal session, if one is running", SWITCH(share)},
	{SYNTAX_ACQUIRE, 0, "no-start", NULL, "Hold the sinks, but wait for 'sinkctl start'",
	 SWITCH(no_start)},

	{RECORD, 'D', "delay", "MSEC", "Start tracing late; with -1, only when told to", VALUE(set_delay)},
	{RECORD, 0, "control", "CHANNEL", "Take commands from fd:CTL[,ACK] or fifo:CTL[,ACK]",
	 VALUE(set_control)},
	{RECORD, 'S', "snapshot", "[eSIZE]", "Save the newest trace on SIGUSR2; with -Se, at the end too",
	 VALUE(set_snapshots)},
	{SYNTAX_ATTACH, 0, "now", NULL, "Skip the trace captured so far", SWITCH(from_now)},
	{SYNTAX_SNAPSHOT, 0, "kept", "[NUMBER]", "Fetch what triggers have kept, as FILE.NUMBER; or copy one",
	 VALUE(set_kept)},
	{SYNTAX_SNAPSHOT, 0, "follow", NULL, "With --kept: go on fetching until the lease ends",
	 SWITCH(follow)},

	{WRITER, 'o', "output", "FILE", "Write FILE instead of perf.data; '-' writes the stream",
	 VALUE(set_output)},
	{WRITER, 'N', "no-buildid-cache", NULL, "Do not copy binaries to perf's build-id cache",
	 SWITCH(no_build_id_cache)},
	{WRITER, 'B', "no-buildid", NULL, "Do not list build-ids in the file, nor cache them",
	 SWITCH(no_build_ids)},
	{WRITER & ~SYNTAX_CONVERT, 0, "kcore", NULL, "Write a directory, with a copy of the kernel's code",
	 SWITCH(kcore)},
	{WRITER, 0, "fail-on-gap", NULL, "Exit with 65 unless the trace is complete", SWITCH(fail_on_gap)},
	{WRITER & ~SYNTAX_CONVERT, 0, "summary", "FILE", "Write the outcome to FILE as JSON",
	 VALUE(set_summary)},

	{SYNTAX_REPORT, 0, "tree", NULL, "Show the call tree", SWITCH(tree)},
	{SYNTAX_REPORT, 0, "percent-limit", "PERCENT", "Leave out what has less of the total",
	 VALUE(set_percent_limit)},
	{SYNTAX_REPORT, 0, "last", "COUNT", "Show the last branches of the thread that ran last",
	 VALUE(set_last)},
	{SYNTAX_EXPORT, 0, "format", "FORMAT", EXPORT_FORMATS, VALUE(set_format)},
	{SYNTAX_EXPORT, 'o', "output", "FILE", "Write FILE instead of standard output", VALUE(set_output)},
	{SYNTAX_EXPORT, 0, "binary", "FILE", "For lcov, autofdo and bolt: only this program or library",
	 VALUE(set_binary)},
	{SYNTAX_EXPORT, 0, "max-slices", "COUNT", "For timeline: keep this many of the longest calls",
	 VALUE(set_max_slices)},
	{DECODER, 0, "thread", "TID", "Only this thread", VALUE(set_thread)},
	{DECODER, 0, "symfs", "DIR", "Look for binaries below DIR instead of /", VALUE(set_symfs)},

	{SYNTAX_USAGE, 0, "since", "TIME", "Only leases that ended since then, as in 7d or 2026-01-31",
	 VALUE(set_since)},

	{SYNTAX_LISTING | SYNTAX_USAGE | SYNTAX_ACQUIRE | SYNTAX_REPORT, 0, "json", NULL, "Print JSON",
	 SWITCH(json)},
	{WRITER | SYNTAX_ACQUIRE | DECODER, 'q', "quiet", NULL, "Print only errors", SWITCH(quiet)},
	{WRITER & ~SYNTAX_CONVERT, 'v', "verbose", NULL, "Print what was opened; with -vv, in detail",
	 VALUE(add_verbosity)},
	{RECORD, 0, "dry-run", NULL, "Only check the command line", SWITCH(dry_run)},
	{PROMPTER, 0, "no-ask-password", NULL, "Never ask for an administrator's password",
	 SWITCH(no_ask_password)},
	{UINT_MAX, 'h', "help", NULL, "Show this help", SWITCH(help)},
	{0},
};

_Static_assert(ELEMENTSOF(flags) <= FLAGS_MAX, "getopt's tables are sized by FLAGS_MAX");
