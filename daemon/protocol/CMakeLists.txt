sinkd_module(capture-protocol SOURCES trim.c USES spec task)
