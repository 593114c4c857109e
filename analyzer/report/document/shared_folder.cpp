#include "analyzer/report/document/document.h"

namespace readshim {

void name_folder_once(const std::string& folder, Document& document) {
  if (folder.empty()) return;
  const auto strip = [&](std::string& text) {
    for (size_t at = 0; (at = text.find(folder, at)) != std::string::npos; ++at) {
      if (at == 0 || text[at - 1] == ' ') text.erase(at, folder.size());
    }
  };
  const Overloaded shorten_paths{
      [&](Heading& heading) { strip(heading.text); },
      [&](Paragraph& paragraph) { strip(paragraph.text); },
      [&](FindingList& list) {
        for (Remark& finding : list.findings) strip(finding.message);
      },
      [&](Table& table) {
        for (auto& row : table.rows) {
          if (row.back().text.starts_with(folder)) row.back().text.erase(0, folder.size());
        }
      },
      [](auto& /*other*/) {},
  };
  for (Block& block : document.blocks) std::visit(shorten_paths, block);
  document.blocks.insert(document.blocks.begin(), Paragraph{"Relative paths are in " + folder});
}

}  // namespace readshim
