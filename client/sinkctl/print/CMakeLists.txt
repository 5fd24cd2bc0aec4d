sinkd_module(sinkctl-print SOURCES describe.c firing.c message.c table.c USES common sinkd-shared PkgConfig::jansson)
