# One of ggml's backends: an archive for its Cargo feature, and on request a library to load.
# `build/backends/` sets GGML (the source tree), BACKEND, ENTRY and SYMBOLS (the renaming header).
cmake_minimum_required(VERSION 3.19)
project(backend C CXX)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
foreach(language C CXX CUDA HIP)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()

# The library holds its own copy of ggml's base, so it is the only file to ship.
add_library(loadable MODULE exports.cpp)
target_compile_definitions(loadable PRIVATE ENTRY=${ENTRY})
target_link_libraries(loadable PRIVATE ggml-${BACKEND} ggml-base)
set_target_properties(loadable PROPERTIES OUTPUT_NAME ggml-${BACKEND})

if(MSVC)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:/FI${SYMBOLS}>")
else()
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX,HIP>:SHELL:-include \"${SYMBOLS}\">")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--pre-include=${SYMBOLS}>")

set(BUILD_SHARED_LIBS OFF)
foreach(part CPU NATIVE OPENMP ALL_WARNINGS METAL BLAS)
  set(GGML_${part} OFF CACHE BOOL "")
endforeach()
add_subdirectory("${GGML}" ggml EXCLUDE_FROM_ALL)

if(BACKEND STREQUAL "vulkan")
  target_sources(ggml-vulkan PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/vulkan_settings.cpp")
  set(force_include "$<IF:$<BOOL:${MSVC}>,/FI,-include>")
  set_source_files_properties("${GGML}/src/ggml-vulkan/ggml-vulkan.cpp" TARGET_DIRECTORY ggml-vulkan
    PROPERTIES COMPILE_OPTIONS "${force_include}${CMAKE_CURRENT_SOURCE_DIR}/vulkan_settings.h")
endif()
