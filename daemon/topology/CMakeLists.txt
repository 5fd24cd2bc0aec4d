sinkd_module(topology SOURCES device.c graph.c pmu.c scan.c sysfs.c topology.c tracer.c USES common)
