add_library(loop INTERFACE)
target_include_directories(loop INTERFACE .)
target_link_libraries(loop INTERFACE common PkgConfig::event)
