sinkd_module(sinkctl-connection SOURCES agent.c connection.c request.c signals.c target.c triggers.c unit.c watchdog.c
  USES sinkctl-options sinkctl-print PkgConfig::systemd)
