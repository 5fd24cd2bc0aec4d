pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw libelf)

sinkd_module(sinkctl-options
  SOURCES arguments.c control.c event.c filter.c flags.c moment.c perf-flags.c symbols.c trigger.c
  USES common PkgConfig::dw)
