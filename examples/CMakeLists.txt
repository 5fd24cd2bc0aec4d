# Also a project of its own, on the installed libraries: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.25)
project(sinkd-examples C)

if(NOT TARGET sinkd::decode)
  find_package(sinkd-decode REQUIRED)
endif()

add_executable(sinkd-region region.c)
target_link_libraries(sinkd-region PRIVATE sinkd::sinkd)

foreach(name branches profile)
  add_executable(sinkd-${name} ${name}.c)
  target_link_libraries(sinkd-${name} PRIVATE sinkd::decode)
endforeach()
