/* SPDX-License-Identifier: MIT */
/* Terms by name become config bits, and the TRCCONFIGR that the driver makes of those. */
#include "steps.h"

#include <inttypes.h>

#include "text.h"

/* The terms that switch on a part of the tracer. "contextid" is an alias of one of the last two. */
static const struct feature {
	const char *term;
	enum tracer_feature needs;
	uint32_t trcconfigr;
} features[] = {
	{"branch_broadcast", TRACER_BRANCH_BROADCAST, 1U << 3},
	{"cycacc", TRACER_CYCLE_COUNT, 1U << 4},
	{"timestamp", TRACER_TIMESTAMP, 1U << 11},
	{"retstack", TRACER_RETURN_STACK, 1U << 12},
	{"contextid1", TRACER_CONTEXTID_EL1, 1U << 6},
	{"contextid2", TRACER_CONTEXTID_EL2, 1U << 7 | 1U << 15},
};

/*
 * These terms take hashes of names. We refuse them, since the kernel silently ignores a sink's hash that it
 * does not know.
 */
static bool is_hash(const char *term)
{
	return streq(term, "sinkid") || streq(term, "configid");
}

static bool same_field(const struct pmu_format *a, const struct pmu_format *b)
{
	return a && b && a->word == b->word && a->mask == b->mask;
}

static bool is_set(const struct pmu *pmu, const uint64_t *config, const char *term)
{
	const struct pmu_format *format = pmu_find_format(pmu, term);

	return format && (config[format->word] & format->mask) != 0;
}

static const struct request_term *find_term(const struct request *request, const char *name)
{
	for (size_t i = 0; i < request->n_terms; i++)
		if (streq(request->terms[i].name, name))
			return &request->terms[i];
	return NULL;
}

static struct cpuset cpus_without(const struct topology *topology, const struct spec *spec,
				  enum tracer_feature feature)
{
	struct cpuset lacking = {0};

	CPUSET_FOREACH(cpu, &spec->cpus)
		if (!(topology_tracer(topology, cpu)->features & feature))
			cpuset_add(&lacking, cpu);
	return lacking;
}

static int refuse_term(const struct pmu *pmu, const char *name, struct failure *failure)
{
	char choices[CHOICES_MAX] = "";

	for (size_t i = 0; i < pmu->n_formats; i++)
		if (!is_hash(pmu->formats[i].name))
			text_append_item(choices, sizeof(choices), pmu->formats[i].name);
	for (size_t i = 0; i < pmu->n_events; i++)
		text_append_item(choices, sizeof(choices), pmu->events[i].name);

	if (is_hash(name))
		return fail(failure, -EINVAL,
			    "'%s' cannot be set by number: name the %s instead; valid terms: %s", name,
			    streq(name, "sinkid") ? "sink" : "configuration", choices);
	return fail(failure, -EINVAL, "unknown term '%.64s'; valid terms: %s", name, choices);
}

struct builder {
	const struct pmu *pmu;
	uint64_t *config;
	uint64_t chosen[PMU_CONFIG_WORDS]; /* the bits that the request has set or cleared */
	const struct pmu_event *event;
};

static int apply_event(struct builder *builder, const struct pmu_event *event, uint64_t value,
		       struct failure *failure)
{
	if (value > 1)
		return fail(failure, -EINVAL, "'%s' takes no value; choose among its presets with 'preset'",
			    event->name);
	if (value == 0)
		return 0;
	if (builder->event)
		return fail(failure, -EINVAL, "'%s' and '%s' are both configurations; choose one",
			    builder->event->name, event->name);
	builder->event = event;
	for (size_t i = 0; i < PMU_CONFIG_WORDS; i++)
		builder->config[i] |= event->config[i];
	return 0;
}

static int apply_term(struct builder *builder, const struct request_term *term, struct failure *failure)
{
	const struct pmu_format *format = pmu_find_format(builder->pmu, term->name);
	const struct pmu_event *event = pmu_find_event(builder->pmu, term->name);

	if (!format && event)
		return apply_event(builder, event, term->value, failure);
	if (!format || is_hash(term->name))
		return refuse_term(builder->pmu, term->name, failure);
	if (term->value > pmu_format_max(format))
		return fail(failure, -EINVAL, "term '%s' takes 0 to %" PRIu64 ", not %" PRIu64, term->name,
			    pmu_format_max(format), term->value);

	uint64_t before = builder->config[format->word];
	pmu_format_set(format, builder->config, term->value);
	if ((before ^ builder->config[format->word]) & builder->chosen[format->word])
		return fail(failure, -EINVAL, "term '%s' contradicts an earlier term", term->name);
	builder->chosen[format->word] |= format->mask;
	return 0;
}

static int check_preset(const struct request *request, const struct pmu_event *event, struct failure *failure)
{
	const struct request_term *preset = find_term(request, "preset");

	if (!preset || preset->value == 0)
		return 0;
	if (!event)
		return fail(failure, -EINVAL, "term 'preset' needs a configuration, such as autofdo");
	if (event->n_presets >= 0 && preset->value > (uint64_t)event->n_presets)
		return fail(failure, -EINVAL, "'%s' has no preset %" PRIu64 "; valid presets: 0 to %d",
			    event->name, preset->value, event->n_presets);
	return 0;
}

/* Switches a term on, unless the request has decided it or a tracer lacks it. */
static void apply_default(struct builder *builder, const struct topology *topology, const struct spec *spec,
			  const char *term)
{
	const struct pmu_format *format = pmu_find_format(builder->pmu, term);

	if (!format || builder->chosen[format->word] & format->mask)
		return;
	FOREACH_ELEMENT(feature, features) {
		if (!same_field(format, pmu_find_format(builder->pmu, feature->term)))
			continue;

		struct cpuset lacking = cpus_without(topology, spec, feature->needs);
		if (cpuset_count(&lacking) == 0)
			pmu_format_set(format, builder->config, 1);
	}
}

static int apply_features(const struct topology *topology, struct spec *spec, struct failure *failure)
{
	const struct pmu *pmu = topology_pmu(topology);

	/* "contextid" is an alias of "contextid2" only when the kernel runs at EL2. */
	if (is_set(pmu, spec->config, "contextid2") &&
	    !same_field(pmu_find_format(pmu, "contextid"), pmu_find_format(pmu, "contextid2")))
		return fail(failure, -EOPNOTSUPP,
			    "term 'contextid2' needs a kernel that runs at EL2; use 'contextid' instead");

	FOREACH_ELEMENT(feature, features) {
		if (!is_set(pmu, spec->config, feature->term))
			continue;

		struct cpuset lacking = cpus_without(topology, spec, feature->needs);
		if (cpuset_count(&lacking) > 0)
			return fail(failure, -EOPNOTSUPP,
				    "the tracer of CPU %.256s does not support '%s'; leave the term out",
				    CPUSET_TEXT(&lacking), feature->term);
		spec->trcconfigr |= feature->trcconfigr;
	}
	return 0;
}

int resolve_terms(const struct request *request, const struct topology *topology, struct spec *spec,
		  struct failure *failure)
{
	struct builder builder = {.pmu = topology_pmu(topology), .config = spec->config};

	spec->pmu_type = builder.pmu->type;
	for (size_t i = 0; i < request->n_terms; i++) {
		int r = apply_term(&builder, &request->terms[i], failure);
		if (r < 0)
			return r;
	}
	int r = check_preset(request, builder.event, failure);
	if (r < 0)
		return r;

	/* Rings are per CPU, and a decoder needs these to order them and to tell tasks apart. */
	apply_default(&builder, topology, spec, "timestamp");
	apply_default(&builder, topology, spec, "contextid");
	return apply_features(topology, spec, failure);
}
