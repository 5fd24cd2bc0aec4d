sinkd_module(capture-drain
  SOURCES blockers.c drain.c drains.c pace.c patience.c plan.c cpu-wide.c gapless.c sweep.c trbe.c
  USES capture-write)
