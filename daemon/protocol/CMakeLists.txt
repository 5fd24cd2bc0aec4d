sinkd_module(capture-protocol SOURCES holes.c USES spec task)
