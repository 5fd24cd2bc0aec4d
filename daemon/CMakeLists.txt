# From the bottom up.
add_subdirectory(task)
add_subdirectory(topology)
add_subdirectory(spec)
add_subdirectory(capture)
add_subdirectory(arbiter)
add_subdirectory(access)
add_subdirectory(session)
add_subdirectory(bus)

sinkd_module(config SOURCES config.c USES arbiter PkgConfig::jansson)
