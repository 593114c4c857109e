// Converts a struct to JSON or back, by one description of it:
//
//     void describe(Codec io, Gate& gate) {
//       io("min_speedup", gate.min_speedup);
//       io("met", gate.is_met);
//     }
//
// JSON that is read may be from an earlier release or have been edited, so nothing in it is trusted. A value
// that is missing, or of another type, leaves its field as it was.
#pragma once

#include <span>

#include "analyzer/report/data/json_values.h"
#include "analyzer/report/document/document.h"

namespace readshim {

class Codec {
 public:
  template <class T>
  static Json write(T value) {
    Json json;
    Codec(json, false).convert(value);
    return json;
  }
  template <class T>
  static T read(Json json) {
    T value;
    Codec(json, true).convert(value);
    return value;
  }

  bool is_reading() const { return is_reading_; }
  Json& json() const { return *json_; }
  // A path is keys joined by '/'. A member that is missing is made, as null, also when reading. The result is
  // good until another is added beside it.
  Codec operator[](std::string_view path) const;

  // A string is the user's own bytes, and null if it is empty.
  template <class T>
  void operator()(std::string_view path, T& value) const {
    Codec member = (*this)[path];
    member.convert(value);
    if constexpr (std::is_same_v<T, std::string>) {
      if (value.empty()) member.json() = nullptr;
    }
  }
  // Sentences and commands of ours, which are printable already, and whose escapes must stay as they are.
  void words(std::string_view path, std::string& text) const { (*this)[path].convert_words(text); }
  void words(std::string_view path, std::vector<std::string>& texts) const;
  void figure(std::string_view path, Quantity& figure, Unit unit, const char* accuracy_path = nullptr,
              bool may_be_negative = false) const;
  // `Choice` is an enum, or an optional one.
  template <class Enum, class Choice>
  void choice(std::string_view path, Choice& value, std::span<const std::string_view> names) const {
    Json& json = (*this)[path].json();
    if (const std::optional<Enum> known = value; known && !is_reading_)
      json = names[static_cast<size_t>(*known)];
    for (size_t i = 0; i < names.size() && is_reading_; ++i) {
      if (json == names[i]) value = static_cast<Enum>(i);
    }
  }
  // This value is an array, with an element for each item.
  template <class T, class Describe>
  void each(std::vector<T>& items, Describe describe_one) const {
    if (!json_->is_array()) *json_ = Json::array();
    if (is_reading_) items.resize(json_->size());
    for (size_t i = 0; i < items.size(); ++i) describe_one(Codec((*json_)[i], is_reading_), items[i]);
  }
  // The keys that start every result.
  void header(std::string& version) const;

 private:
  Codec(Json& json, bool is_reading) : json_(&json), is_reading_(is_reading) {}
  void convert_words(std::string& text) const;

  template <class T>
  bool holds() const {
    if (std::is_same_v<T, bool>) return json_->is_boolean();
    if (std::is_same_v<T, std::string>) return json_->is_string();
    // Within these bounds it can be a count.
    return std::is_arithmetic_v<T> ? json_->is_number() && *json_ >= 0 && *json_ <= 1e18 : json_->is_object();
  }

  template <class T>
  void convert(T& value) const {
    if (is_reading_ && !holds<T>()) return;
    if constexpr (std::is_same_v<T, std::string>) {
      is_reading_ ? void(value = unescape(json_->get<std::string>())) : void(*json_ = valid_utf8(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      is_reading_ ? void(value = json_->get<T>()) : void(*json_ = value);
    } else {
      describe(*this, value);
    }
  }
  template <class T>
  void convert(std::optional<T>& value) const {
    if (is_reading_ && holds<T>()) value = T{};
    if (value) convert(*value);
  }
  template <class T>
  void convert(std::vector<T>& items) const {
    each(items, [](Codec io, T& item) { io.convert(item); });
  }

  Json* json_;
  bool is_reading_;
};

// Within describe(io, object): members whose keys are their names.
#define MEMBERS(object, ...) \
  [io, &owner = (object)] { NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(MEMBER_OF_OWNER, __VA_ARGS__)) }()
#define MEMBER_OF_OWNER(name) io(#name, owner.name);

void describe(Codec io, Remark& remark);

}  // namespace readshim
