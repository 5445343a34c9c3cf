# The toolchain for Windows, there or from Linux: Clang and MinGW's headers, from the ziglang wheel.
# The kernels need builtins that MSVC lacks, and MinGW's GCC misaligns the AVX registers it spills.
if(NOT GRAMIAN_ZIG)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  find_program(GRAMIAN_ZIG zig PATHS "${folder}" NO_DEFAULT_PATH REQUIRED)
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GRAMIAN_ZIG)

set(CMAKE_SYSTEM_PROCESSOR AMD64)
# Without a target, Zig would compile for the processor that it runs on.
set(CMAKE_CXX_COMPILER "${GRAMIAN_ZIG}" c++ -target x86_64-windows-gnu)
set(CMAKE_CXX_ARCHIVE_CREATE "\"${GRAMIAN_ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
# Zig compiles its C and C++ libraries anew for each level of optimisation that it links with.
set(CMAKE_CXX_FLAGS_INIT "-O3 -g0")
set(CMAKE_MODULE_LINKER_FLAGS_INIT -s)
