sinkd_module(lease
  SOURCES admission.c broker.c busy-reason.c commands.c creation.c ending.c grant.c ids.c listing.c operation.c phase.c
    reactions.c restoring.c saved-lease.c saving.c session.c sharers.c status.c transition.c worker.c
  USES delivery journal)
