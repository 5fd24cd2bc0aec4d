sinkd_module(capture-drain
  SOURCES anchor.c blockers.c brake.c demand.c drain.c drains.c gauge.c hold.c idle.c pace.c patience.c plan.c
          cpu-wide.c exact.c gapless.c sweep.c trbe.c
  USES capture-write)
