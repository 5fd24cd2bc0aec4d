sinkd_module(arbiter SOURCES arbiter.c claim.c policy.c quota.c USES spec)
