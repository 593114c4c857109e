#include "analyzer/ptrace/file_names.h"

namespace readshim::outside {
namespace {

using abi::FileFact;
using abi::FileKind;

uint64_t with_text(uint64_t hash, std::string_view text) {
  return mix(hash, std::hash<std::string_view>()(text));
}

FileNames::Name& slot_in(std::unordered_map<uint64_t, FileNames::Name>& names, uint64_t key) {
  constexpr size_t kMostNames = 1 << 18;
  if (names.size() >= kMostNames) names.clear();
  return names[key];
}

}  // namespace

FileNames::Name FileNames::append(NamedFile file, std::string_view alias) {
  const bool has_room = trace_.may_name(file.fact, file.path);
  file.fact.id = has_room ? ++last_id_ : 0;
  file.position = has_room ? trace_.append_file(file.fact, file.path, file.birth_ns, alias) : 0;
  return std::make_shared<NamedFile>(std::move(file));
}

void FileNames::note_size(NamedFile& file, uint64_t size) {
  if (size <= file.fact.size) return;
  file.fact.size = size;
  if (file.position != 0) trace_.write_at(file.position + offsetof(FileFact, size), bytes_of(size));
}

FileNames::Name FileNames::name(Descriptor descriptor, const Inode& inode, FileKind kind,
                                std::string_view spelled) {
  const std::string path = descriptor.path();
  const std::string_view alias = abi::alias_of(spelled, path);
  Name& known = slot_in(by_name_, with_text(with_text(inode.key(), path), alias));
  if (!known ||
      (known->fact.id == 0 && known->fact.size < abi::kSmallFile && inode.size >= abi::kSmallFile)) {
    const auto resident =
        kind == FileKind::regular ? systems_.first_use(descriptor, inode, path) : std::nullopt;
    const FileFact fact{{},
                        0,
                        0,
                        0,
                        kind,
                        !path.empty(),
                        inode.device,
                        inode.number,
                        inode.size,
                        resident.value_or(FileFact::kUnknown)};
    known = append({fact, path, inode.birth_ns}, alias);
  }
  note_size(*known, inode.size);
  return slot_in(by_inode_, inode.key()) = known;
}

FileNames::Name FileNames::find(const Inode& inode) const {
  const auto found = by_inode_.find(inode.key());
  return found != by_inode_.end() ? found->second : nullptr;
}

FileNames::Name FileNames::of_data(Descriptor descriptor, const Inode& inode) {
  const FileKind kind = systems_.kind_of(descriptor, inode);
  if (kind > FileKind::block_device) return nullptr;
  Name known = find(inode);
  if (!known) return name(descriptor, inode, kind, "");
  note_size(*known, inode.size);
  return known;
}

FileNames::Name FileNames::of_opened(Descriptor descriptor, const Inode& inode, std::string_view spelled) {
  return name(descriptor, inode, systems_.kind_of(descriptor, inode), spelled);
}

FileNames::Name FileNames::of_missing(Descriptor folder, const std::string& spelled) {
  const std::string path = spelled.empty() || spelled[0] == '/' ? spelled : folder.path() + "/" + spelled;
  Name& known = slot_in(by_name_, with_text(0, path));
  if (!known) known = append({{{}, 0, 0, 0, FileKind::missing, false, 0, 0, 0, FileFact::kUnknown}, path});
  return known;
}

FileNames::Name FileNames::of_inherited(const NamedFile& file) {
  Name& known = slot_in(by_inode_, Inode{file.fact.device, file.fact.inode, file.birth_ns}.key());
  if (!known) known = append(file);
  return known;
}

}  // namespace readshim::outside
