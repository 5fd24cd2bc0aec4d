sinkd_module(capture-trigger SOURCES breakpoints.c calls.c hit.c triggers.c watches.c USES capture-write)
