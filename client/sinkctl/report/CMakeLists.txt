sinkd_module(sinkctl-report
  SOURCES analysis.c compiler.c counts.c edges.c flamegraph.c history.c json.c last.c lcov.c timeline.c trigger.c
  USES sinkctl-options sinkctl-print sinkd-decode)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/flamegraph.html)
set_source_files_properties(flamegraph.c PROPERTIES COMPILE_DEFINITIONS FLAMEGRAPH_PAGE="${page}" OBJECT_DEPENDS ${page})
