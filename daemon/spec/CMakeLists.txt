sinkd_module(spec
  SOURCES filters.c resolve.c routes.c samples.c sizes.c spec.c steps.c terms.c triggers.c
  USES task topology)
