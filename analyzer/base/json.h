#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace readshim {

using Json = nlohmann::ordered_json;

}  // namespace readshim

// A figure that was not measured is null.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(readshim::Json& json, const std::optional<T>& value) {
    json = value ? readshim::Json(*value) : readshim::Json();
  }
  static void from_json(const readshim::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};
