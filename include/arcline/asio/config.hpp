#pragma once

// Before Boost 1.80, Asio does not see that clang has C++20's coroutines. This tells it, and so
// must come before any of its headers.

// Boost 1.74 uses these two without including them.
#include <exception>
#include <utility>

#include <boost/version.hpp>

#if defined(__clang__) && BOOST_VERSION < 108000 && !defined(BOOST_ASIO_DETAIL_CONFIG_HPP)
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1
#define BOOST_ASIO_HAS_STD_INVOKE_RESULT 1
#endif

#include <boost/asio/awaitable.hpp>

#if !defined(BOOST_ASIO_HAS_CO_AWAIT)
#error \
    "arcline: Asio has no coroutines here; include <arcline/asio.hpp> before any header of Asio's"
#endif
