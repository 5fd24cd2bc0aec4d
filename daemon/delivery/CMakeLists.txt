sinkd_module(delivery
  SOURCES catch-up.c checkpoint.c delivery.c log.c log-file.c reader.c relay.c snapshots.c taskmap.c
  USES access capture-protocol loop store Threads::Threads)
