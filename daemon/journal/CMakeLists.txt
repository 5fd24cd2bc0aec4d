sinkd_module(journal SOURCES audit.c users.c USES spec PkgConfig::systemd)
