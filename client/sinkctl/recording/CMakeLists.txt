find_package(Threads REQUIRED)
sinkd_module(sinkctl-recording
  SOURCES exec-stop.c kcore.c kept.c loop.c merge.c outcome.c output.c precache.c remedy.c run.c saver.c snapshots.c summary.c
    verbose.c workload.c
  USES sinkctl-connection Threads::Threads)
