sinkd_module(config SOURCES config.c reload.c USES arbiter loop PkgConfig::jansson Threads::Threads)
