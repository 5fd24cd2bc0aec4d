sinkd_module(delivery
  SOURCES catch-up.c delivery.c log.c reader.c relay.c taskmap.c
  USES access capture-protocol loop Threads::Threads)
