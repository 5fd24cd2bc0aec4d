sinkd_module(common SOURCES buffer.c cpuset.c failure.c fileio.c frame.c names.c text.c units.c)
target_include_directories(common PUBLIC ${PROJECT_SOURCE_DIR}/include)
