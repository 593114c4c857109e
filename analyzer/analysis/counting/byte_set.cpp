#include "analyzer/analysis/counting/byte_set.h"

#include <algorithm>
#include <bit>

namespace readshim {

using abi::Extent;

uint64_t ByteSet::Bitmap::find(uint64_t bit, bool value) const {
  for (uint64_t word = bit / 64; word < words.size(); ++word) {
    uint64_t matches = value ? words[word] : ~words[word];
    if (word == bit / 64) matches &= ~uint64_t{0} << bit % 64;
    if (matches != 0) return word * 64 + std::countr_zero(matches);
  }
  return words.size() * 64;
}

void ByteSet::merge_extents() const {
  const auto by_begin = [](Extent a, Extent b) { return a.begin < b.begin; };
  const auto middle = extents_.begin() + static_cast<std::ptrdiff_t>(merged_);
  std::sort(middle, extents_.end(), by_begin);
  std::inplace_merge(extents_.begin(), middle, extents_.end(), by_begin);
  merged_ = 0;
  for (const Extent extent : extents_) {
    if (merged_ > 0 && extent.begin <= extents_[merged_ - 1].end) {
      extents_[merged_ - 1].end = std::max(extents_[merged_ - 1].end, extent.end);
    } else {
      extents_[merged_++] = extent;
    }
  }
  extents_.resize(merged_);
}

void ByteSet::rebuild(unsigned shift, uint64_t span, bool rounds) {
  ByteSet rebuilt;
  rebuilt.compact_at_ = SIZE_MAX;
  rebuilt.bitmap_ = {std::vector<uint64_t>((span >> shift) / 64 + 1), shift, rounds};
  for_each([&](uint64_t begin, uint64_t end) { rebuilt.add(begin, end); });
  bitmap_ = std::move(rebuilt.bitmap_);
  extents_ = std::move(rebuilt.extents_);
  merged_ = 0;
  rounded_ = rounded_ || rounds;
}

void ByteSet::compact() {
  // The unit that suits nearly all; reads cut short by the end of the file stay in the list.
  std::array<size_t, 65> by_alignment{};
  for (const Extent extent : extents_) ++by_alignment[std::countr_zero(extent.begin | extent.end)];
  unsigned shift = 0;
  for (size_t finer = by_alignment[0]; shift < 32 && finer <= extents_.size() / 16;)
    finer += by_alignment[++shift];
  if (!bitmap_.words.empty()) shift = std::min(shift, bitmap_.shift);
  merge_extents();

  const uint64_t span = std::max(extents_.back().end, bitmap_.span());
  const uint64_t list_bytes = extents_.size() * sizeof(Extent);
  const uint64_t held_bytes = list_bytes + bitmap_.words.size() * 8;
  const auto bitmap_bytes = [&] { return (span >> shift) / 8; };
  const int64_t left = budget_ != nullptr ? budget_->bytes_left : INT64_MAX;
  if (extents_.size() >= 128 && left < static_cast<int64_t>(2 * list_bytes)) {
    while (shift < 48 && bitmap_bytes() > held_bytes) ++shift;
    rebuild(shift, span, true);
  } else if (extents_.size() >= 128 && bitmap_bytes() <= 8 * list_bytes + bitmap_.words.size() * 8 &&
             static_cast<int64_t>(bitmap_bytes()) < left / 2) {
    rebuild(shift, span, bitmap_.rounds);
  }
  compact_at_ = std::max<size_t>({256, 2 * extents_.size(), bitmap_.words.size() / 32});
  extents_.reserve(compact_at_);
  const auto bytes = static_cast<int64_t>(extents_.capacity() * sizeof(Extent) + bitmap_.words.size() * 8);
  if (budget_ != nullptr) budget_->bytes_left -= bytes - charged_;
  charged_ = bytes;
}

void ByteSet::add(const ByteSet& other) {
  other.for_each([&](uint64_t begin, uint64_t end) { add(begin, end); });
  rounded_ = rounded_ || other.rounded_;
}

void ByteSet::add_except(Extent range, const std::vector<Extent>& holes) {
  for (auto hole = std::ranges::upper_bound(holes, range.begin, {}, &Extent::end);
       hole != holes.end() && hole->begin < range.end; ++hole) {
    add(range.begin, hole->begin);
    range.begin = hole->end;
  }
  add(range.begin, range.end);
}

void ByteSet::for_each(const std::function<void(uint64_t, uint64_t)>& visit) const {
  merge_extents();
  Extent open{0, 0};
  const auto join = [&](Extent next) {
    if (next.begin > open.end) {
      if (open.end > open.begin) visit(open.begin, open.end);
      open = next;
    }
    open.end = std::max(open.end, next.end);
  };
  auto listed = extents_.begin();
  for (uint64_t bit = bitmap_.find(0, true); bit < bitmap_.words.size() * 64;) {
    const uint64_t end = bitmap_.find(bit, false);
    for (; listed != extents_.end() && listed->begin < bit << bitmap_.shift; ++listed) join(*listed);
    join({bit << bitmap_.shift, end << bitmap_.shift});
    bit = bitmap_.find(end, true);
  }
  std::for_each(listed, extents_.end(), join);
  if (open.end > open.begin) visit(open.begin, open.end);
}

std::vector<Extent> ByteSet::extents() const {
  std::vector<Extent> all;
  for_each([&](uint64_t begin, uint64_t end) { all.push_back({begin, end}); });
  return all;
}

uint64_t ByteSet::size(uint64_t limit) const {
  uint64_t total = 0;
  for_each([&](uint64_t begin, uint64_t end) { total += std::min(end, limit) - std::min(begin, limit); });
  return total;
}

void insert_extent(std::vector<abi::Extent>& extents, abi::Extent added) {
  const auto first = std::ranges::lower_bound(extents, added.begin, {}, &abi::Extent::end);
  const auto last = std::ranges::upper_bound(extents, added.end, {}, &abi::Extent::begin);
  if (first != last) added = {std::min(added.begin, first->begin), std::max(added.end, (last - 1)->end)};
  extents.insert(extents.erase(first, last), added);
}

}  // namespace readshim
