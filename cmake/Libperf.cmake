# Defines the target `libperf`, with its public and its internal/ headers.
#
# An installed libperf is used when its internal headers compile, since only they reach an event's
# fd. Otherwise the library is built from Debian's linux-source package. Unpacking that is slow, so
# the few files that matter are kept in a cache that all build folders share.

include_guard(GLOBAL)
include(CheckCSourceCompiles)
include(CMakePushCheckState)

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
	set(libperf_cache "$ENV{XDG_CACHE_HOME}/sinkd")
elseif(IS_DIRECTORY "$ENV{HOME}")
	set(libperf_cache "$ENV{HOME}/.cache/sinkd")
else()
	set(libperf_cache "${CMAKE_BINARY_DIR}")
endif()
set(LIBPERF_ARCHIVE "/usr/src/linux-source-6.12.tar.xz" CACHE FILEPATH "Linux source archive that holds libperf")
set(LIBPERF_CACHE "${libperf_cache}" CACHE PATH "Folder in which libperf's sources are unpacked")

function(libperf_check_installed)
	cmake_push_check_state(RESET)
	set(CMAKE_REQUIRED_LIBRARIES perf)
	check_c_source_compiles([[
		#include <internal/evsel.h>
		#include <internal/xyarray.h>
		#include <perf/cpumap.h>
		int main(void) { return !perf_cpu_map__new_online_cpus(); }
	]] LIBPERF_INSTALLED)
	cmake_pop_check_state()
endfunction()

function(libperf_unpack folder)
	file(MAKE_DIRECTORY "${LIBPERF_CACHE}")
	file(LOCK "${folder}.lock" GUARD FUNCTION)
	if(IS_DIRECTORY "${folder}")
		return()
	endif()

	message(STATUS "Unpacking libperf from ${LIBPERF_ARCHIVE} (once)")
	set(members lib/perf lib/api/fd lib/zalloc.c include arch/x86/include arch/arm64/include)
	list(TRANSFORM members PREPEND "*/tools/")
	file(REMOVE_RECURSE "${folder}.part")
	file(MAKE_DIRECTORY "${folder}.part")
	execute_process(
		COMMAND tar -x -I "xz -T0" -f "${LIBPERF_ARCHIVE}" -C "${folder}.part" --no-same-owner
			--strip-components=2 --wildcards --no-wildcards-match-slash ${members}
		COMMAND_ERROR_IS_FATAL ANY)
	file(RENAME "${folder}.part" "${folder}")
endfunction()

function(libperf_build)
	if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
		set(arch arm64)
	elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
		set(arch x86)
	else()
		message(FATAL_ERROR "libperf is built for arm64 and x86-64 only, not ${CMAKE_SYSTEM_PROCESSOR}.")
	endif()
	if(NOT EXISTS "${LIBPERF_ARCHIVE}")
		message(FATAL_ERROR "libperf needs ${LIBPERF_ARCHIVE}. Run tools/setup, install the package "
			"linux-source-6.12, or name a Linux 6.12 archive with -DLIBPERF_ARCHIVE=FILE.")
	endif()

	file(SIZE "${LIBPERF_ARCHIVE}" size) # tells one update of the package from the next
	set(tools "${LIBPERF_CACHE}/libperf-${size}")
	libperf_unpack("${tools}")

	file(GLOB sources "${tools}/lib/perf/*.c")
	add_library(libperf STATIC EXCLUDE_FROM_ALL ${sources} "${tools}/lib/zalloc.c" "${tools}/lib/api/fd/array.c")
	set_target_properties(libperf PROPERTIES
		OUTPUT_NAME perf
		POSITION_INDEPENDENT_CODE ON
		EXPORT_COMPILE_COMMANDS OFF
		COMPILE_OPTIONS "-w;-fno-strict-aliasing") # replaces the project's warnings: this is not our code
	target_include_directories(libperf SYSTEM PUBLIC
		"${tools}/lib/perf/include" "${tools}/lib" "${tools}/include"
		"${tools}/arch/${arch}/include" "${tools}/arch/${arch}/include/uapi" "${tools}/include/uapi")
endfunction()

libperf_check_installed()
if(LIBPERF_INSTALLED)
	add_library(libperf INTERFACE)
	target_link_libraries(libperf INTERFACE perf)
else()
	libperf_build()
endif()
