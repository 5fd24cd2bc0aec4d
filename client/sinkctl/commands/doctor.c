/* SPDX-License-Identifier: MIT */
/* Checks, in the order that they depend on each other, all that a recording needs. */
#include <glob.h>

#include "commands.h"
#include "connection.h"
#include "cpuset.h"
#include "describe.h"
#include "fileio.h"
#include "text.h"
#include "trial.h"
#include "units.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices/cs_etm"
#define FINDINGS_MAX 16
#define SINKS_NAMED_MAX 4

/* TRCAUTHSTATUS.NSNID, which says whether the non-secure world may be traced. */
#define NSNID(trcauthstatus) ((trcauthstatus) >> 2 & 3)
#define NSNID_DISABLED 2

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* not allowed or not there, as is usual */
	VERDICT_WARNING,
	VERDICT_PROBLEM,
};

static const char *const verdict_names[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_NOTE] = "note",
	[VERDICT_WARNING] = "warning",
	[VERDICT_PROBLEM] = "problem",
};

struct finding {
	const char *check;
	enum verdict verdict;
	struct failure text;
	const char *fix; /* NULL if there is none, or the text names it */
};

struct doctor {
	struct sinkd_client *client;
	struct sinkd_status *status; /* NULL without a daemon */
	struct cpuset forbidden;     /* by the firmware */
	struct finding findings[FINDINGS_MAX];
	size_t n_findings;
	int exit_status;
};

static struct finding *add_finding(struct doctor *doctor, const char *check, enum verdict verdict,
				   const char *fix)
{
	struct finding *finding = &doctor->findings[doctor->n_findings++];

	*finding = (struct finding){.check = check, .verdict = verdict, .fix = fix};
	if (verdict == VERDICT_PROBLEM && doctor->exit_status == STATUS_OK)
		doctor->exit_status = streq(check, "permission") ? STATUS_DENIED : STATUS_UNAVAILABLE;
	return finding;
}

#define find(doctor, check, verdict, fix, ...) \
	failure_set(&add_finding(doctor, check, verdict, fix)->text, 0, __VA_ARGS__)

static size_t count_paths(const char *pattern)
{
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		return 0;

	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void check_driver(struct doctor *doctor)
{
	size_t tracers = count_paths(PMU_DIRECTORY "/cpu[0-9]*");

	if (tracers > 0)
		find(doctor, "driver", VERDICT_OK, NULL, "the cs_etm PMU has %zu tracer%s", tracers,
		     plural(tracers));
	else if (count_paths(PMU_DIRECTORY) > 0)
		find(doctor, "driver", VERDICT_PROBLEM,
		     "run 'modprobe coresight-etm4x'; if that finds none, the firmware does not describe them",
		     "the CoreSight driver is loaded, but no CPU has a tracer");
	else
		find(doctor, "driver", VERDICT_PROBLEM,
		     "on Arm hardware with CoreSight, run 'modprobe -a coresight-etm4x coresight-tmc'",
		     "there is no cs_etm PMU: this machine has no CoreSight, or its driver is not loaded");
}

/* The driver probes a tracer as usual even if it may not trace. */
static void check_firmware(struct doctor *doctor)
{
	unsigned n_allowed = 0;

	for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++) {
		char path[128], text[UNITS_TEXT_MAX];
		uint64_t trcauthstatus;

		(void)snprintf(path, sizeof(path), PMU_DIRECTORY "/cpu%u/mgmt/trcauthstatus", cpu);
		if (read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0 ||
		    parse_u64(text, &trcauthstatus) < 0)
			continue;
		if (NSNID(trcauthstatus) == NSNID_DISABLED)
			cpuset_add(&doctor->forbidden, cpu);
		else
			n_allowed++;
	}

	if (cpuset_count(&doctor->forbidden) > 0)
		find(doctor, "firmware", n_allowed > 0 ? VERDICT_WARNING : VERDICT_PROBLEM,
		     "allow trace (non-invasive debug) in the firmware's settings; if a fuse forbids it, only the vendor can help",
		     "the firmware forbids trace on CPU%s %s, as TRCAUTHSTATUS shows",
		     plural(cpuset_count(&doctor->forbidden)), CPUSET_TEXT(&doctor->forbidden));
	else if (n_allowed > 0)
		find(doctor, "firmware", VERDICT_OK, NULL, "it allows trace on every tracer");
}

static void check_selinux(struct doctor *doctor)
{
	char enforce[UNITS_TEXT_MAX];

	if (read_text_at(AT_FDCWD, "/sys/fs/selinux/enforce", enforce, sizeof(enforce)) >= 0 &&
	    streq(enforce, "1"))
		find(doctor, "selinux", VERDICT_NOTE,
		     "if sinkd drops off the bus, load its SELinux module, as sinkd(8) describes, and see 'ausearch -m avc -ts recent'",
		     "SELinux is enforcing, and may keep the bus from passing sinkd's pipes and pidfds");
}

static void check_daemon(struct doctor *doctor)
{
	struct sinkd_error error;

	if (sinkd_client_new(&doctor->client, &error) >= 0 &&
	    sinkd_get_status(doctor->client, &doctor->status, &error) >= 0)
		find(doctor, "daemon", VERDICT_OK, NULL, "sinkd %s answers", doctor->status->version);
	else
		find(doctor, "daemon", VERDICT_PROBLEM,
		     "run 'systemctl start sinkd'; if that fails, see 'journalctl -u sinkd'", "%s",
		     error.message);
}

static void check_sinks(struct doctor *doctor)
{
	const struct sinkd_status *status = doctor->status;
	char foreign[DESCRIPTION_MAX] = "";
	size_t n_free = 0;

	for (size_t i = 0; i < status->n_sinks; i++) {
		n_free += streq(status->sinks[i]->state, "free");
		if (streq(status->sinks[i]->state, "foreign"))
			text_append_item(foreign, sizeof(foreign), status->sinks[i]->name);
	}

	if (status->n_sinks == 0)
		find(doctor, "sinks", VERDICT_PROBLEM,
		     "run 'modprobe -a coresight-tmc coresight-funnel coresight-replicator coresight-trbe'",
		     "there is no sink for trace to land in");
	else if (*foreign)
		find(doctor, "sinks", VERDICT_WARNING,
		     "write 0 to each enable_source, then enable_sink, under /sys/bus/coresight/devices",
		     "enabled through sysfs, outside sinkd: %s", foreign);
	else
		find(doctor, "sinks", VERDICT_OK, NULL, "%zu of %zu free", n_free, status->n_sinks);
}

static void check_cpus(struct doctor *doctor)
{
	struct cpuset unreachable = {0}, reachable = {0};
	char online[CPUSET_TEXT_MAX];

	if (read_text_at(AT_FDCWD, "/sys/devices/system/cpu/online", online, sizeof(online)) < 0 ||
	    cpuset_parse(online, &unreachable) < 0) {
		find(doctor, "cpus", VERDICT_WARNING, "mount sysfs", "cannot tell which CPUs are online");
		return;
	}
	for (size_t i = 0; i < doctor->status->n_sinks; i++) {
		struct cpuset cpus;

		if (cpuset_parse(doctor->status->sinks[i]->cpus, &cpus) >= 0)
			cpuset_unite(&reachable, &cpus);
	}
	cpuset_subtract(&unreachable, &reachable);

	if (cpuset_count(&unreachable) == 0)
		find(doctor, "cpus", VERDICT_OK, NULL, "every online CPU (%s) reaches a sink", online);
	else
		find(doctor, "cpus", cpuset_count(&reachable) > 0 ? VERDICT_WARNING : VERDICT_PROBLEM,
		     "run 'modprobe -a coresight-funnel coresight-replicator', or keep targets off them with taskset",
		     "these CPUs reach no sink: %s", CPUSET_TEXT(&unreachable));
}

/* Asks the daemon whether we could trace ourselves. */
static int try_request(const struct doctor *doctor, enum sinkd_drain drain, bool kernel,
		       struct sinkd_error *error)
{
	_cleanup_(sinkd_request_freep) struct sinkd_request *request = sinkd_request_new();

	sinkd_request_set_process(request, 0);
	sinkd_request_set_drain(request, drain);
	sinkd_request_set_kernel(request, kernel);
	return sinkd_check(doctor->client, request, error);
}

/* Whether the user may trace at all. */
static bool check_permissions(struct doctor *doctor)
{
	struct sinkd_error error;

	if (try_request(doctor, SINKD_DRAIN_AUTO, false, &error) < 0) {
		find(doctor, error.kind == SINKD_ERROR_DENIED ? "permission" : "request", VERDICT_PROBLEM,
		     NULL, "%s", error.message);
		return error.kind != SINKD_ERROR_DENIED;
	}
	find(doctor, "permission", VERDICT_OK, NULL, "you may trace your own processes");

	if (try_request(doctor, SINKD_DRAIN_GAPLESS, false, &error) < 0)
		find(doctor, "gapless", VERDICT_NOTE, NULL, "%s", error.message);
	else
		find(doctor, "gapless", VERDICT_OK, NULL, "you may use --drain=gapless and --drain=exact");

	if (try_request(doctor, SINKD_DRAIN_AUTO, true, &error) < 0)
		find(doctor, "system", VERDICT_NOTE, NULL, "%s", error.message);
	else
		find(doctor, "system", VERDICT_OK, NULL,
		     "you may trace the kernel, whole CPUs and other users");
	return true;
}

/* Some sinks and their CPUs, in one line however many they are. */
struct sink_list {
	size_t count;
	char names[DESCRIPTION_MAX];
	struct cpuset cpus;
};

static void list_add(struct sink_list *list, const struct sinkd_sink_info *sink, const struct cpuset *cpus)
{
	if (cpuset_count(cpus) > 0 && list->count++ < SINKS_NAMED_MAX)
		text_append_item(list->names, sizeof(list->names), sink->name);
	cpuset_unite(&list->cpus, cpus);
}

static const char *list_finish(struct sink_list *list)
{
	if (list->count > SINKS_NAMED_MAX)
		text_append(list->names, sizeof(list->names), " and %zu more", list->count - SINKS_NAMED_MAX);
	text_append(list->names, sizeof(list->names), ", from CPU%s %s", plural(cpuset_count(&list->cpus)),
		    CPUSET_TEXT(&list->cpus));
	return list->names;
}

static void check_trace(struct doctor *doctor)
{
	_cleanup_(trials_done) struct trials trials = {0};
	struct sink_list traced = {0}, silent = {0}, untested = {0};

	if (trials_run(&trials, doctor->client, doctor->status, &doctor->forbidden) < 0)
		error_format(&trials.failure, SINKD_ERROR_FAILED, -ENOMEM, "out of memory");
	for (struct sink_trial *trial = trials.items; trial < trials.items + trials.count; trial++) {
		cpuset_subtract(&trial->untested, &doctor->forbidden);
		list_add(&traced, trial->sink, &trial->traced);
		list_add(&silent, trial->sink, &trial->silent);
		list_add(&untested, trial->sink, &trial->untested);
	}

	enum verdict bad = traced.count > 0 ? VERDICT_WARNING : VERDICT_PROBLEM;
	if (traced.count > 0)
		find(doctor, "trace", VERDICT_OK, NULL, "a test program's trace reached %s",
		     list_finish(&traced));
	if (silent.count > 0)
		find(doctor, "trace", bad,
		     "see 'dmesg'; the firmware may keep the path powered down, or describe it wrongly",
		     "a test program ran, but no trace reached %s", list_finish(&silent));
	if (trials.failure.kind != SINKD_ERROR_NONE)
		find(doctor, "trace", bad, NULL, "cannot trace into %s: %s", list_finish(&untested),
		     trials.failure.message);
	else if (untested.count > 0)
		find(doctor, "trace", VERDICT_NOTE, NULL, "did not test %s: %s", list_finish(&untested),
		     trials.obstacle.kind != SINKD_ERROR_NONE ? trials.obstacle.message
							      : "your cpuset leaves those CPUs out");
}

static void print_text(const struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->n_findings; i++) {
		const struct finding *finding = &doctor->findings[i];

		(void)printf("%-8s %-11s %s\n", verdict_names[finding->verdict], finding->check,
			     finding->text.message);
		if (finding->fix)
			(void)printf("%-20s fix: %s\n", "", finding->fix);
	}
}

static json_t *finding_to_json(const struct finding *finding)
{
	return json_pack("{ss ss ss ss?}", "check", finding->check, "status", verdict_names[finding->verdict],
			 "message", finding->text.message, "fix", finding->fix);
}

static json_t *findings_to_json(const struct doctor *doctor)
{
	return json_pack("{sb so}", "ok", doctor->exit_status == STATUS_OK, "checks",
			 JSON_ARRAY_OF(i, doctor->n_findings, finding_to_json(&doctor->findings[i])));
}

static void doctor_done(struct doctor *doctor)
{
	sinkd_status_free(doctor->status);
	sinkd_client_free(doctor->client);
}

int command_doctor(const struct options *options)
{
	_cleanup_(doctor_done) struct doctor doctor = {0};

	check_driver(&doctor);
	check_firmware(&doctor);
	check_selinux(&doctor);
	check_daemon(&doctor);
	if (doctor.status)
		check_sinks(&doctor);
	if (doctor.status && doctor.status->n_sinks > 0) {
		check_cpus(&doctor);
		if (check_permissions(&doctor))
			check_trace(&doctor);
	}

	if (!options->json)
		print_text(&doctor);
	else if (json_print(findings_to_json(&doctor), JSON_INDENT(2)) != STATUS_OK)
		return STATUS_FAILED;
	return doctor.exit_status;
}
