sinkd_module(topology SOURCES pmu.c scan.c sysfs.c topology.c tracer.c USES common)
