sinkd_module(capture-track SOURCES gaps.c race.c record.c tracker.c USES capture-protocol)
