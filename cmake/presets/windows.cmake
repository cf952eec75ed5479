# Debian's MinGW, under wine.
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(ARCLINE_BUILD_GOOGLETEST ON CACHE BOOL "")
set(CMAKE_SYSTEM_NAME Windows CACHE STRING "")
set(CMAKE_SYSTEM_PROCESSOR x86_64 CACHE STRING "")
# The tests' files are compiled as one, which has too many sections for the plain format.
set(CMAKE_CXX_FLAGS "-Wa,-mbig-obj" CACHE STRING "")
set(CMAKE_CROSSCOMPILING_EMULATOR wine CACHE STRING "")
