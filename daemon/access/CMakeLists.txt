sinkd_module(access
  SOURCES caller.c permit.c polkit.c
  USES arbiter task PkgConfig::event PkgConfig::systemd)
