sinkd_module(lease
  SOURCES admission.c broker.c busy-reason.c ending.c grant.c ids.c lease.c listing.c operation.c phase.c session.c sharers.c worker.c
  USES delivery journal)
