// Takes the members of one JSON object as they come. A report may have a million files, and to build a Json
// for each would take five times as long as all else.
#pragma once

#include "analyzer/base/json.h"

namespace readshim {

class RowWriter {
 public:
  virtual ~RowWriter() = default;
  // A key needs no escapes.
  virtual void add(std::string_view key, const Json& value) = 0;
  // Until close(), the members go to an object of this name.
  virtual void open(std::string_view key) = 0;
  virtual void close() = 0;
};

// Appends the value as dump() would give it, or as a text of the same meaning.
void append_json(std::string& text, const Json& value);

class JsonRow : public RowWriter {
 public:
  void add(std::string_view key, const Json& value) override;
  void open(std::string_view key) override;
  void close() override { text_ += '}'; }

  // The object so far. The next member starts another.
  std::string_view finish();

 private:
  void start_member(std::string_view key);

  std::string text_;
  bool is_finished_ = true;
};

}  // namespace readshim
