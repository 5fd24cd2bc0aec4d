sinkd_module(sinkctl-accounts SOURCES journal.c ledger.c USES sinkctl-print PkgConfig::systemd)
