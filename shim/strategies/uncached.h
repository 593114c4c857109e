// The `nocache` option: a read leaves the page cache as it found it.
//
// For that we must know just which pages a read brought in, and the kernel's read-ahead would bring in more
// than we asked for. So the pages are *borrowed*: we look at which are missing, fetch those by a hint, which
// reads no further, and drop them when the reader has passed. For a sequential reader we borrow ahead, in
// place of the kernel.
//
// From Linux 6.14 some file systems drop pages themselves, for RWF_DONTCACHE. But they drop a whole folio
// once any of it has been read, so the next read fetches it again, and what they read ahead stays if the
// reader stops. So that flag serves only long reads, of a file whose cached pages the kernel hides from us.
#pragma once

#include <array>

#include "shim/strategies/strategy.h"

namespace readshim::shim {

class UncachedReader {
 public:
  Served read(const Access& access, char* buffer, size_t length, uint64_t offset);
  // Drops what is borrowed. Call it while `fd` is still the file's.
  void give_back(const Entry& entry, int fd);

 private:
  // A range of up to kPages pages, and which of them we fetched.
  class Loan {
   public:
    static constexpr uint64_t kPages = 256;
    bool borrow(int fd, uint64_t begin, uint64_t end);
    void give_back(int fd);
    // Takes the page at `offset` out of the loan, and returns whether we fetched it.
    bool take_page(uint64_t offset);
    bool holds(uint64_t offset) const { return offset >= begin_ && offset < end_; }
    uint64_t end() const { return end_; }

   private:
    void advise_fetched(int fd, int advice, uint64_t longest) const;

    uint64_t begin_ = 0;
    uint64_t end_ = 0;
    std::array<uint64_t, kPages / 64> was_cached_{};
  };

  // The pages that a reader is in, and those after them.
  struct Loans {
    Served read(const Access& access, char* buffer, size_t length, uint64_t offset);
    void give_back(int fd);
    void leave(int fd);

    Loan current;
    Loan next;
    uint64_t expected = UINT64_MAX;
    // A program may read at a few places in turn, and comes back for the rest of a page. So the pages that it
    // last jumped from stay borrowed. These are their ends, the latest last; 0 is none.
    std::array<uint64_t, 4> left{};
  };

  enum class Way : uint8_t { look_first, borrow, ask_kernel };
  std::atomic<Way> way_{Way::look_first};
  Turnstile turnstile_;
  Loans loans_;
};

}  // namespace readshim::shim
