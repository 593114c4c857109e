// CSV, whose rows are the objects of the JSON. Programs depend on the order of the columns: only append.
#pragma once

#include <string>
#include <vector>

#include "analyzer/base/text.h"
#include "analyzer/report/data/row_writer.h"

namespace readshim {

// Quoted if need be, and never a formula to a spreadsheet.
std::string csv_text(std::string_view bytes);

// Each column is a path into the object, such as "latency_ns/p50". Null is an empty field.
class CsvRow : public RowWriter {
 public:
  explicit CsvRow(const std::string& paths) : paths_(split(paths, ',')), fields_(paths_.size()) {}
  std::string heading() const;
  void add(std::string_view key, const Json& value) override;
  void open(std::string_view key) override;
  void close() override;
  // Of what has been added since the last.
  std::string line();

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> fields_;
  std::string prefix_;
  std::vector<size_t> prefix_sizes_;
};

template <class Items, class Convert = std::identity>
std::string csv_table(const std::string& paths, const Items& items, size_t rows = SIZE_MAX,
                      Convert convert = {}) {
  CsvRow columns(paths);
  std::string text = columns.heading();
  for (size_t i = 0; i < std::min(rows, items.size()); ++i) {
    const Json& row = convert(items[i]);
    for (const auto& member : row.items()) columns.add(member.key(), member.value());
    text += columns.line();
  }
  return text;
}

}  // namespace readshim
