# Gives a target Boost's headers, or else sets `complaint`. The installed package uses this too, so
# it follows its consumer's Boost, and never the one that it was installed beside.
function(arcline_use_boost target complaint)
  set(${complaint} "" PARENT_SCOPE)
  set(tree NOTFOUND)
  if(ARCLINE_BOOST_INCLUDE_DIR)
    set(tree "${ARCLINE_BOOST_INCLUDE_DIR}")
  else()
    if(NOT TARGET Boost::intrusive AND NOT TARGET Boost::headers)
      find_package(Boost 1.74 CONFIG QUIET)
    endif()
    # In a Boost that was fetched, only the first of these has the headers.
    foreach(boost Boost::intrusive Boost::headers)
      if(TARGET ${boost})
        target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:${boost}>")
        return()
      endif()
    endforeach()
    find_path(tree boost/intrusive/list.hpp NO_CACHE)
  endif()

  if(EXISTS "${tree}/boost/intrusive/list.hpp")
    target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${tree}>")
  elseif(ARCLINE_BOOST_INCLUDE_DIR)
    set(${complaint} "ARCLINE_BOOST_INCLUDE_DIR is ${tree}, which has no boost/intrusive/list.hpp."
        PARENT_SCOPE)
  else()
    string(CONCAT text "arcline needs Boost's headers, 1.74 or newer, and none of its libraries. "
           "Install them (libboost-dev on Debian and Ubuntu, boost-devel on Fedora), or unpack a "
           "Boost release and set ARCLINE_BOOST_INCLUDE_DIR to the folder that holds boost/.")
    set(${complaint} "${text}" PARENT_SCOPE)
  endif()
endfunction()
