pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)

sinkd_module(sinkctl-options SOURCES control.c event.c filter.c flags.c options.c symbols.c USES common PkgConfig::elf)
