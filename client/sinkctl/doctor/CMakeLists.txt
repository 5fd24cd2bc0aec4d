sinkd_module(sinkctl-doctor SOURCES plan.c trial.c USES sinkctl-connection)
