sinkd_module(capture-group SOURCES members.c roster.c USES capture-write)
