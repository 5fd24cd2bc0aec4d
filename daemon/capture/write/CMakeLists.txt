find_package(Threads REQUIRED)
sinkd_module(capture-write
  SOURCES collect.c copiers.c log-writer.c segment.c synthesize.c
  USES capture-events Threads::Threads)
