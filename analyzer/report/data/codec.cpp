#include "analyzer/report/data/codec.h"

namespace readshim {

Codec Codec::operator[](std::string_view path) const {
  Json* json = json_;
  for (const std::string& key : split(path, '/')) {
    if (!json->is_object()) *json = Json::object();
    json = &(*json)[key];
  }
  return {*json, is_reading_};
}

void Codec::convert_words(std::string& text) const {
  if (!is_reading_ && !text.empty()) *json_ = text;
  // printable() would change a backslash, so it gets only what lies between them.
  if (is_reading_ && json_->is_string())
    text = join(map_to(split(json_->get<std::string>() + "\\", '\\'), printable), "\\");
}

void Codec::words(std::string_view path, std::vector<std::string>& texts) const {
  (*this)[path].each(texts, [](Codec io, std::string& text) { io.convert_words(text); });
}

void Codec::figure(std::string_view path, Quantity& figure, Unit unit, const char* accuracy_path,
                   bool may_be_negative) const {
  const Codec value = (*this)[path];
  if (!is_reading_) value.json() = value_of(figure, unit);
  if (is_reading_ && (may_be_negative ? value.json().is_number() : value.holds<double>()))
    figure.value = value.json().get<double>();
  if (accuracy_path == nullptr) return;
  if (is_reading_) return choice<Accuracy>(accuracy_path, figure.accuracy, kAccuracyNames);
  (*this)[accuracy_path].json() = accuracy_of(figure);
}

void Codec::header(std::string& version) const {
  (*this)["schema"].json() = kSchema;
  (*this)("readshim", version);
}

void describe(Codec io, Remark& remark) {
  io.words("id", remark.id);
  io.choice<Severity>("severity", remark.severity, kSeverityNames);
  io.words("message", remark.message);
  io.words("command", remark.command);
  io("saving_seconds", remark.saving_seconds);
}

}  // namespace readshim
