sinkd_module(sinkctl-recording
  SOURCES loop.c merge.c outcome.c output.c run.c saver.c snapshots.c summary.c workload.c
  USES sinkctl-connection)
