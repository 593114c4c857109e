#include "tests/support/json.h"

#include <gtest/gtest.h>

#include <cmath>

Json::Json() : Json(nlohmann::json()) {}
Json::Json(nlohmann::json value) : value_(std::make_shared<const nlohmann::json>(std::move(value))) {}
Json::Json(nlohmann::json::initializer_list_t values) : Json(nlohmann::json(values)) {}
Json Json::parse(const std::string& text) { return Json(nlohmann::json::parse(text)); }
Json Json::array() { return Json(nlohmann::json::array()); }

Json Json::at(const std::string& key) const {
  if (!value_->contains(key)) throw std::runtime_error("no key '" + key + "' in " + describe());
  return part(value_->at(key), "." + key);
}

Json Json::at(size_t index) const {
  if (index >= size()) throw std::runtime_error("no element " + std::to_string(index) + " in " + describe());
  return part(value_->at(index), "[" + std::to_string(index) + "]");
}

size_t Json::size() const {
  if (!value_->is_array()) throw std::runtime_error("not an array: " + describe());
  return value_->size();
}

bool Json::operator==(const Json& other) const {
  if (is_null() && other.is_null() && !path_.empty() && !other.path_.empty())
    ADD_FAILURE() << path_ << " and " << other.path_ << " are both null; if they should be, use is_null()";
  return *value_ == *other.value_;
}

Json Json::part(const nlohmann::json& value, const std::string& step) const {
  Json found;
  found.value_ = {value_, &value};
  found.path_ = path_ + step;
  return found;
}

const std::vector<Json>& Json::elements() const {
  while (elements_.size() < size()) elements_.push_back(at(elements_.size()));
  return elements_;
}

// With NaN the assertion that asked fails as well, and so gives its line.
long double Json::number() const {
  if (is_number()) return get<long double>();
  ADD_FAILURE() << "not a number: " << describe();
  return NAN;
}

std::string Json::describe() const { return (path_.empty() ? "." : path_) + " = " + dump().substr(0, 1000); }
