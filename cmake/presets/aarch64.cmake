# Debian's cross compiler, with the libraries that tests/run unpacks, under qemu-user.
cmake_path(SET libraries NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../build/arm64-libraries/usr")

set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_SYSTEM_NAME Linux CACHE STRING "")
set(CMAKE_SYSTEM_PROCESSOR aarch64 CACHE STRING "")
set(CMAKE_PREFIX_PATH "${libraries}" CACHE PATH "")
set(ARCLINE_BOOST_INCLUDE_DIR /usr/include CACHE PATH "")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu CACHE STRING "")
