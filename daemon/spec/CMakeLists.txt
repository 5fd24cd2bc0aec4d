sinkd_module(spec SOURCES filters.c routes.c samples.c spec.c terms.c USES task topology)
