# Also a project of its own, so that a board without sinkd can have the workloads.
cmake_minimum_required(VERSION 3.25)
project(sinkd-workloads C CXX)

# -O1 keeps each call a call and each function apart.
add_compile_options(-O1 -g -Wall -Wextra -Wconversion -Werror)
add_compile_definitions(_GNU_SOURCE)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")

add_library(workload STATIC workload.c)
target_include_directories(workload PUBLIC .)

function(add_workload name)
	add_executable(${name} ${ARGN})
	target_link_libraries(${name} PRIVATE workload)
	install(TARGETS ${name} DESTINATION bin)
endfunction()

foreach(name alpha beta)
	add_workload(${name} calls.c)
	target_compile_definitions(${name} PRIVATE NAME=${name})
endforeach()

add_library(calls SHARED libcalls.c)
install(TARGETS calls DESTINATION lib)
add_workload(in-library in-library.c)
target_link_libraries(in-library PRIVATE calls)

add_workload(in-acts in-acts.c)
add_workload(in-child in-child.c)
add_workload(in-kernel in-kernel.c)
add_workload(in-threads in-threads.c)
add_workload(falls-over falls-over.c)
add_workload(turns-private turns-private.c)
add_workload(with-jit with-jit.c)
add_workload(in-relay in-relay.c)
add_workload(sleeps sleeps.c)
add_workload(beside-idle beside-idle.c)
add_workload(pool pool.c)
add_workload(stalls stalls.c)
add_workload(log-entry log-entry.c)

# Without a dynamic linker to run, most of its time is spent inside exec.
add_workload(execs execs.c)
target_link_options(execs PRIVATE -static)
set_target_properties(execs PROPERTIES INSTALL_RPATH "")

add_workload(timed timed.c)
target_link_options(timed PRIVATE -no-pie)

# For the decoder.
add_workload(bad-pointer bad-pointer.c)
add_workload(requests requests.c)
add_workload(throws throws.cc)
add_workload(twists twists.c)
target_compile_options(twists PRIVATE -foptimize-sibling-calls)
target_link_libraries(twists PRIVATE calls)

function(add_plugin name padding)
	add_library(${name} MODULE libplugin.c)
	target_compile_definitions(${name} PRIVATE NAME=${name} PADDING="${padding}")
	install(TARGETS ${name} DESTINATION lib)
endfunction()
add_plugin(first 0)
add_plugin(second 7)

# For the ways in which perf can miss a binary.
add_workload(from-memfd from-memfd.c)
add_workload(loads loads.c)
add_library(other-calls SHARED libother-calls.c)
install(TARGETS other-calls DESTINATION lib)

string(REPEAT 5a 32 long_id)
foreach(variant "long;0x${long_id}" "short;0x0123456789abcdef" "no;none")
	list(POP_FRONT variant name style)
	add_workload(${name}-build-id calls.c)
	target_compile_definitions(${name}-build-id PRIVATE NAME=${name}_build_id)
	target_link_options(${name}-build-id PRIVATE LINKER:--build-id=${style})
endforeach()
