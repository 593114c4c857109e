// What C++23 has as ranges::to and vector::append_range.
#pragma once

#include <functional>
#include <type_traits>
#include <vector>

namespace readshim {

template <class Items, class Convert>
auto map_to(const Items& items, Convert convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *items.begin()))>> converted;
  converted.reserve(items.size());
  for (const auto& item : items) converted.push_back(std::invoke(convert, item));
  return converted;
}

template <class Item, class Items = std::initializer_list<Item>>
void append(std::vector<Item>& list, const Items& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace readshim
