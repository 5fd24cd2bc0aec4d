sinkd_module(capture-track SOURCES fingerprint.c gaps.c race.c record.c tracker.c USES capture-protocol)
