# The installed package uses these too, so it follows its consumer's Boost, and never the one that
# it was installed beside.

# Sets arcline_boost to a target or a header tree, or else sets `complaint`.
function(arcline_find_boost complaint)
  set(${complaint} "" PARENT_SCOPE)
  if(ARCLINE_BOOST_INCLUDE_DIR)
    set(arcline_boost "${ARCLINE_BOOST_INCLUDE_DIR}" PARENT_SCOPE)
    if(NOT EXISTS "${ARCLINE_BOOST_INCLUDE_DIR}/boost/intrusive/list.hpp")
      set(${complaint} "ARCLINE_BOOST_INCLUDE_DIR is ${ARCLINE_BOOST_INCLUDE_DIR}, which has no \
boost/intrusive/list.hpp." PARENT_SCOPE)
    endif()
    return()
  endif()

  if(NOT TARGET Boost::intrusive AND NOT TARGET Boost::headers)
    find_package(Boost 1.74 CONFIG QUIET)
  endif()
  if(TARGET Boost::intrusive)
    set(arcline_boost Boost::intrusive PARENT_SCOPE)
  elseif(TARGET boost_headers)  # Of a Boost that was fetched, where it holds no headers.
    set(${complaint} "arcline needs Boost.Intrusive: add intrusive to BOOST_INCLUDE_LIBRARIES."
        PARENT_SCOPE)
  elseif(TARGET Boost::headers)
    set(arcline_boost Boost::headers PARENT_SCOPE)
  else()
    set(tree NOTFOUND)
    find_path(tree boost/intrusive/list.hpp NO_CACHE)
    set(arcline_boost "${tree}" PARENT_SCOPE)
    if(NOT tree)
      set(${complaint} "arcline needs Boost's headers, 1.74 or newer, and none of its libraries. \
Install them (libboost-dev on Debian and Ubuntu, boost-devel on Fedora), or unpack a Boost release \
and set ARCLINE_BOOST_INCLUDE_DIR to the folder that holds boost/." PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(arcline_use_boost target)
  if(TARGET "${arcline_boost}")
    target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:${arcline_boost}>")
  else()
    target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${arcline_boost}>")
  endif()
endfunction()
