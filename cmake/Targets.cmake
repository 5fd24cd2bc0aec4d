# Flags and helpers that every target shares.

add_compile_definitions(_GNU_SOURCE SINKD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra)
if(SINKD_WERROR)
  add_compile_options(-Werror)
endif()
if(SINKD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SINKD_BUILD_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The stricter checks, for shipped code.
function(sinkd_strict target)
  target_compile_options(${target} PRIVATE -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
endfunction()

# sinkd_module(NAME SOURCES file... USES target...)
# A module sees the headers of its own folder and of what it uses, so an include cannot point up.
function(sinkd_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  sinkd_strict(${name})
endfunction()
