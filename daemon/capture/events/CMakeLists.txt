sinkd_module(capture-events SOURCES attr.c events.c privilege.c ring.c threads.c tracepoint.c USES capture-track topology)

# libperf's headers shadow the system's, so only this file sees them. Host tests link a model in its place.
add_library(capture-libperf OBJECT libperf.c)
target_link_libraries(capture-libperf PRIVATE libperf)
sinkd_strict(capture-libperf)
