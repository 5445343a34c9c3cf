cmake_minimum_required(VERSION 3.24)
if(CMAKE_HOST_WIN32 OR CMAKE_SYSTEM_NAME STREQUAL "Windows")
  set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_LIST_DIR}/cmake/zig.cmake" CACHE FILEPATH "")
endif()
project(gramian LANGUAGES CXX)

option(GRAMIAN_WERROR "Treat warnings as errors" OFF)
option(GRAMIAN_PYTHON "Build the Python extension" ON)
option(GRAMIAN_SHARE_HEADERS "Compile each folder as one unit, and precompile the kernels' headers" ON)
set(GRAMIAN_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
set(GRAMIAN_XSIMD_INCLUDE "" CACHE PATH "A folder with xsimd/xsimd.hpp (default: Pythran's copy)")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Threads REQUIRED)
if(GRAMIAN_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()
if(NOT GRAMIAN_XSIMD_INCLUDE)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import pythran; print(pythran.get_include())"
    OUTPUT_VARIABLE GRAMIAN_XSIMD_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
endif()

include_directories(cpp)
include_directories(SYSTEM "${GRAMIAN_XSIMD_INCLUDE}")
# Error-free arithmetic needs every rounding to happen where it is written.
add_compile_options(-ffp-contract=off -fno-fast-math -fno-math-errno -Wall -Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-fno-trapping-math -Wno-psabi)
endif()
if(GRAMIAN_WERROR)
  add_compile_options(-Werror)
endif()
if(GRAMIAN_SANITIZE)
  add_compile_options(-fsanitize=${GRAMIAN_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${GRAMIAN_SANITIZE})
endif()

set(targets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  add_compile_definitions(GRAMIAN_X86)
  list(APPEND targets avx2 avx512)
  set(level x86-64-v)
  if(GRAMIAN_ZIG)
    set(level x86_64_v)
  endif()
  set(avx2_flags -march=${level}3)
  set(avx512_flags -march=${level}4 -mprefer-vector-width=512)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/gramian/*.cpp)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS cpp/gramian/*.simd.cpp)
list(REMOVE_ITEM sources ${kernels})
add_library(gramian STATIC ${sources})
target_link_libraries(gramian PUBLIC Threads::Threads)

# File by file, most of a build goes to the same headers and templates again and again. Compiled as
# one unit, the files of a folder must differ in their file-local names.
if(GRAMIAN_SHARE_HEADERS)
  set_target_properties(gramian PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_precompile_headers(gramian PRIVATE
    <algorithm> <chrono> <cmath> <functional> <memory> <numeric> <optional> <span> <string> <vector>)
endif()

# Each kernel is compiled once for each target, in that target's namespace.
foreach(target IN LISTS targets)
  add_library(gramian_${target} OBJECT ${kernels})
  target_compile_definitions(gramian_${target} PRIVATE GRAMIAN_TARGET=${target})
  target_compile_options(gramian_${target} PRIVATE ${${target}_flags})
  if(GRAMIAN_SHARE_HEADERS)
    # Kernels stay units of their own, so that what is inlined in one does not depend on the others.
    target_precompile_headers(gramian_${target} PRIVATE cpp/gramian/base/batch.hpp)
    # A precompiled header forgets the pragmas with which batch.hpp quiets GCC's own intrinsics.
    target_compile_options(gramian_${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-init-self>)
  endif()
  if(GRAMIAN_SANITIZE MATCHES "address")
    # Tracking scopes would put every SIMD temporary in memory, and make kernels many times slower.
    target_compile_options(gramian_${target} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
  target_sources(gramian PRIVATE $<TARGET_OBJECTS:gramian_${target}>)
endforeach()

if(GRAMIAN_PYTHON)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  if(GRAMIAN_SHARE_HEADERS)
    # Every file names its Topic `topic`, which CMake then defines anew for each.
    set_target_properties(_core PROPERTIES
      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_UNIQUE_ID topic)
  endif()
  if(NOT GRAMIAN_SANITIZE)
    target_compile_options(_core PRIVATE -O2)
  endif()
  target_link_libraries(_core PRIVATE gramian)
  install(TARGETS _core DESTINATION gramian)
endif()
