#include "analyzer/trace/image.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "shim/abi/record_writer.h"

namespace readshim {
namespace {

// One fact's bytes. Every take() checks that what it reads is there.
class FactBytes {
 public:
  explicit FactBytes(std::string_view bytes) : bytes_(bytes) {}

  template <class Fact>
  bool take(Fact& fact) {
    if (bytes_.size() < sizeof fact) return false;
    std::memcpy(&fact, bytes_.data(), sizeof fact);
    bytes_.remove_prefix(sizeof fact);
    return true;
  }

  template <class Fact, class Tail>
  bool take(Fact& fact, Tail& tail) {
    if (!take(fact) || fact.length > bytes_.size() / sizeof tail[0]) return false;
    tail.resize(fact.length);
    if (!tail.empty()) std::memcpy(tail.data(), bytes_.data(), tail.size() * sizeof tail[0]);
    return true;
  }

  template <class List, class Check>
  bool append_to(List& facts, Check is_sound) {
    typename List::value_type fact{};
    if (!take(static_cast<typename List::value_type::Head&>(fact), fact.tail) || !is_sound(fact))
      return false;
    facts.push_back(std::move(fact));
    return true;
  }

 private:
  std::string_view bytes_;
};

bool read_fact(abi::FactKind kind, FactBytes bytes, uint64_t position, Image& image) {
  const auto any = [](const auto&) { return true; };
  switch (kind) {
    case abi::FactKind::command: {
      abi::CommandFact fact{};
      std::string text;
      if (!bytes.take(fact, text)) return false;
      image.command = split(text, '\0');
      return true;
    }
    case abi::FactKind::policy: {
      abi::PolicyFact fact{};
      return bytes.take(fact, image.policy);
    }
    case abi::FactKind::file:
      return bytes.append_to(image.files, [](const auto& fact) { return fact.size < 2 * kMaxOffset; });
    case abi::FactKind::tally: {
      abi::TallyFact fact{};
      if (!bytes.take(fact)) return false;
      // Earlier releases let a step back of the clock into a tally, where it passes for the longest call.
      fact.ticks = abi::without_step_back(fact.ticks);
      if (fact.longest_ticks >= abi::kLongestDuration) fact.longest_ticks = fact.ticks;
      image.tallies.push_back(fact);
      return true;
    }
    case abi::FactKind::mapping: {
      abi::MappingFact fact{};
      if (!bytes.take(fact) || fact.offset >= kMaxOffset || fact.length >= kMaxOffset) return false;
      image.mappings.push_back({fact, position});
      return true;
    }
    case abi::FactKind::vouched:
      return bytes.take(image.vouched.emplace_back());
    case abi::FactKind::copy: {
      abi::CopyFact fact{};
      if (!bytes.take(fact) || fact.bytes >= kMaxOffset) return false;
      fact.ticks = abi::without_step_back(fact.ticks);
      image.copies.push_back(fact);
      return true;
    }
    case abi::FactKind::ahead:
      return bytes.take(image.read_ahead.emplace_back());
    case abi::FactKind::pages:
    case abi::FactKind::cached:
    case abi::FactKind::earlier:
      return bytes.append_to(kind == abi::FactKind::pages    ? image.pages
                             : kind == abi::FactKind::cached ? image.cached_pages
                                                             : image.earlier_pages,
                             [](const auto& fact) {
                               return std::ranges::all_of(fact.tail, [](abi::Extent e) {
                                 return e.begin <= e.end && e.end < kMaxOffset;
                               });
                             });
    case abi::FactKind::prefault: {
      abi::PrefaultFact fact{};
      if (!bytes.take(fact)) return false;
      image.prefaults.push_back({fact, image.pages.size()});
      return true;
    }
    case abi::FactKind::module:
      return bytes.append_to(image.modules,
                             [](const auto& fact) { return fact.build_id_length <= fact.build_id.size(); });
    case abi::FactKind::stack:
      return bytes.append_to(image.stacks, [](const auto& fact) { return fact.length <= 256; });
    case abi::FactKind::exec:
      return bytes.append_to(image.execs, any);
    case abi::FactKind::origin:
      return bytes.append_to(image.origins, any);
    case abi::FactKind::forbidden:
      return bytes.append_to(image.forbidden, any);
    case abi::FactKind::obstacle:
      return bytes.take(image.obstacles.emplace_back());
    case abi::FactKind::eviction: {
      abi::EvictionFact fact{};
      if (!bytes.take(fact)) return false;
      image.eviction_seconds += fact.microseconds / 1e6;
      return true;
    }
    case abi::FactKind::failure:
      return bytes.take(image.failure);
    default:
      return true;  // never finished, or from a later version
  }
}

bool read_facts(std::string_view bytes, uint64_t position, Image& image) {
  bool whole = true;
  for (size_t at = 0; at + 8 <= bytes.size();) {
    abi::FactHead head{};
    std::memcpy(&head, &bytes[at], sizeof head);
    const size_t size = size_t{head.words} * 8;
    if (size == 0) return whole && bytes.find_first_not_of('\0', at) == std::string_view::npos;
    if (size > bytes.size() - at) return false;
    whole = read_fact(head.kind, FactBytes(bytes.substr(at, size)), position + at, image) && whole;
    at += size;
  }
  return whole;
}

void read_header(const File& file, Image& image) {
  abi::Header& header = image.header;
  const size_t got = file.read_at(&header, sizeof header, 0);
  if (got == 0 || header.magic == decltype(header.magic){}) {
    fail("it is empty: the disk was full, a limit on file size was hit, or the process died as it started");
  }
  if (header.magic != abi::kMagic) fail("it is not a readshim trace");
  if (got >= 12 && header.version > abi::kFormatVersion) {
    throw NewerFormat(
        fmt::format("its format, version {}, is newer than this readshim reads ({}); upgrade readshim",
                    header.version, abi::kFormatVersion));
  }
  if (got < sizeof header) fail("it is cut off inside its header");
  if (header.version == 0 || header.header_size < sizeof header || header.header_size > header.file_size ||
      header.log > abi::LogMode::off || header.touch > abi::TouchMode::off ||
      header.ending > abi::Ending::stopped) {
    fail("its header is corrupt");
  }
  image.host.assign(header.host.data(), strnlen(header.host.data(), header.host.size()));
}

void read_chunks(const File& file, Image& image) {
  const uint64_t size = file.size();
  if (size < image.header.file_size) image.damage = "it is cut short";
  if (size > image.header.file_size && size % 2 == 1)
    image.damage = "its disk filled up, and later calls are missing";
  uint64_t fact_bytes = 0;
  std::string bytes;
  for (uint64_t at = image.header.header_size; at < std::min(size, image.header.file_size);) {
    abi::Chunk chunk{};
    if (file.read_at(&chunk, sizeof chunk, at) < sizeof chunk) return;
    if (chunk.size < 256 || chunk.size > abi::kMaxChunkSize || chunk.used > chunk.size - sizeof chunk ||
        chunk.size > image.header.file_size - at) {
      image.damage = fmt::format("it is corrupt from byte {}", at);
      return;
    }
    const uint64_t body = at + sizeof chunk;
    if (chunk.kind == abi::ChunkKind::calls && chunk.used > 0) {
      image.call_chunks.push_back({body, static_cast<uint32_t>(std::min<uint64_t>(chunk.used, size - body))});
    } else if (chunk.kind == abi::ChunkKind::facts) {
      fact_bytes += chunk.size;
      if (fact_bytes > abi::kMaxFactBytes)
        fail("it has more than 1 GiB of names, mappings and stacks, which is the limit");
      bytes.resize(chunk.size - sizeof chunk);
      bytes.resize(file.read_at(bytes.data(), bytes.size(), body));
      const bool whole = read_facts(bytes, body, image);
      if (!whole && image.damage.empty())
        image.damage = fmt::format("records after byte {} are corrupt", body);
    }
    at += chunk.size;
  }
}

}  // namespace

double Image::ns_per_tick() const {
  const double rate = static_cast<double>(header.latest.monotonic_ns - header.start.monotonic_ns) /
                      std::max(1.0, static_cast<double>(header.latest.ticks - header.start.ticks));
  return rate > 0.01 && rate < 100 ? rate : 1;
}

Image load_image(const std::string& path) {
  const File file = File::regular(path);
  if (!file) fail("it cannot be opened: {}", describe_errno());
  Image image;
  image.path = path;
  read_header(file, image);
  read_chunks(file, image);
  return image;
}

bool looks_like_image(const std::string& path) {
  const std::string start = read_text(path, abi::kMagic.size()).value_or("?");
  const std::string_view magic(abi::kMagic.data(), abi::kMagic.size());
  // HOST-PID-NANOSECONDS
  static const RE2 kName(R"((?s).*-\d+-\d{15,}\.\w+)", RE2::Latin1);
  const bool was_cut_off = start.find_first_not_of('\0') == std::string::npos || magic.starts_with(start);
  return start == magic || (was_cut_off && RE2::FullMatch(path, kName));
}

}  // namespace readshim
