# Debian's cross compiler for 32-bit x86. Its programs run on an x86-64 kernel as they are, once
# they are told where its libraries lie.
set(libraries /usr/i686-linux-gnu/lib)

set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(ARCLINE_BUILD_GOOGLETEST ON CACHE BOOL "")
set(CMAKE_SYSTEM_NAME Linux CACHE STRING "")
set(CMAKE_SYSTEM_PROCESSOR i686 CACHE STRING "")
set(CMAKE_EXE_LINKER_FLAGS
    "-Wl,--dynamic-linker=${libraries}/ld-linux.so.2,--disable-new-dtags,-rpath,${libraries}"
    CACHE STRING "")
