// JSON for assertions. nlohmann's own type lets one pass that has checked nothing: a misspelt key reads as
// null, null is less than every number, and a loop over null does not run. Here each of those fails the test.
#pragma once

#include <compare>
#include <concepts>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

template <class T>
concept JsonNumber = std::is_arithmetic_v<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

class Json {
 public:
  Json();
  explicit Json(nlohmann::json value);
  Json(nlohmann::json::initializer_list_t values);
  static Json parse(const std::string& text);
  static Json array();

  // These throw if there is no such member or element. A part keeps its document alive.
  Json at(const std::string& key) const;
  Json at(size_t index) const;
  Json operator[](const std::string& key) const { return at(key); }
  // Without this, Clang also reads json["key"] as the built-in 5["key"], and finds it ambiguous.
  template <std::same_as<char> Char>
  Json operator[](const Char* key) const {
    return at(key);
  }
  Json operator[](size_t index) const { return at(index); }
  Json back() const { return at(size() - 1); }

  // These throw unless it is an array.
  size_t size() const;
  bool empty() const { return size() == 0; }
  std::vector<Json>::const_iterator begin() const { return elements().begin(); }
  std::vector<Json>::const_iterator end() const { return elements().end(); }

  bool is_null() const { return value_->is_null(); }
  bool is_number() const { return value_->is_number(); }
  std::string dump() const { return value_->dump(); }

  // These throw if it has another type.
  template <class T>
  T get() const {
    return value_->get<T>();
  }
  template <JsonNumber T>
  operator T() const {
    return get<T>();
  }
  operator std::string() const { return get<std::string>(); }

  // Whatever the operator, a comparison with a number fails the test unless this is a number too.
  template <JsonNumber T>
  std::partial_ordering operator<=>(T other) const {
    return number() <=> static_cast<long double>(other);
  }
  std::partial_ordering operator<=>(const Json& other) const { return number() <=> other.number(); }
  template <class T>
  bool operator==(const T& other) const {
    if constexpr (JsonNumber<T>) {
      return number() == static_cast<long double>(other);
    } else {
      return *value_ == nlohmann::json(other);
    }
  }
  // Two unknown figures do not agree, so it fails the test if both were looked up and are null.
  bool operator==(const Json& other) const;

  friend std::ostream& operator<<(std::ostream& out, const Json& json) { return out << json.dump(); }
  // Without this, GoogleTest would print it as a container.
  friend void PrintTo(const Json& json, std::ostream* out) { *out << json; }

 private:
  Json part(const nlohmann::json& value, const std::string& step) const;
  const std::vector<Json>& elements() const;
  long double number() const;
  std::string describe() const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string path_;  // within its document, as jq writes it
  mutable std::vector<Json> elements_;
};
