find_package(Threads REQUIRED)

sinkd_module(sinkctl-recording
  SOURCES loop.c merge.c outcome.c output.c recording.c saver.c snapshots.c summary.c watchdog.c workload.c
  USES sinkctl-connection Threads::Threads)
