# The library "recording" and its program, for the decoder's tests and fuzzers.
include_guard(GLOBAL)

find_program(ARM64_CC aarch64-linux-gnu-gcc REQUIRED)
set(folder ${PROJECT_BINARY_DIR}/decode-program)
add_custom_command(OUTPUT ${folder}/program
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND ${ARM64_CC} -g -nostdlib -static -Wl,--build-id -o ${folder}/program ${CMAKE_CURRENT_LIST_DIR}/program.S
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/program.S)

pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
add_library(recording STATIC ${CMAKE_CURRENT_LIST_DIR}/recording.c ${folder}/program)
target_compile_definitions(recording PUBLIC PROGRAM="${folder}/program" PROGRAM_DIR="${folder}")
target_include_directories(recording PUBLIC ${CMAKE_CURRENT_LIST_DIR} ${PROJECT_SOURCE_DIR}/tests/fixtures)
target_link_libraries(recording PUBLIC common PkgConfig::elf)
