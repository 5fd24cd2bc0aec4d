sinkd_module(capture-write SOURCES collect.c log-writer.c segment.c synthesize.c USES capture-events)
