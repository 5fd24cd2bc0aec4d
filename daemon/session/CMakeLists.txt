find_package(Threads REQUIRED)

sinkd_module(session
  SOURCES
    admission.c audit.c blame.c broker.c context.c delivery.c grant.c guest.c ids.c lease.c log.c operation.c reader.c relay.c streams.c
    taskmap.c worker.c
  USES access arbiter capture-protocol Threads::Threads)
