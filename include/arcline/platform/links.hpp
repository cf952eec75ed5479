#pragma once

#include <boost/intrusive/list.hpp>

namespace arcline::detail {

/// The base of an element that can `unlink` itself, with no need to know which list it is on.
using unlinkable =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class Element>
using unlinkable_list = boost::intrusive::list<Element, boost::intrusive::base_hook<unlinkable>,
                                               boost::intrusive::constant_time_size<false>>;

}  // namespace arcline::detail
