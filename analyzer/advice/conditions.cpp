#include "analyzer/advice/conditions.h"

#include "analyzer/base/error.h"
#include "analyzer/base/figure.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

void parse_cache(const std::string& word, Conditions& conditions) {
  const auto index = abi::find_word(word, kCacheStateNames);
  if (!index) fail("--cache cannot be '{}'; {}", excerpt(word, 100), suggest(word, kCacheStateNames));
  conditions.cache = static_cast<CacheState>(*index);
}

std::string cache_word(const Conditions& conditions) {
  return std::string(kCacheStateNames[static_cast<size_t>(conditions.cache)]);
}

void parse_memory(const std::string& word, Conditions& conditions) {
  conditions.memory_bytes = abi::parse_size(word);
  if (conditions.memory_bytes < units::kMiB || conditions.memory_bytes > uint64_t{1} << 60)
    fail("--memory takes a size of 1M or more, such as 512M or 4G, not '{}'", excerpt(word, 100));
}

std::string memory_word(const Conditions& conditions) {
  const uint64_t bytes = conditions.memory_bytes.value_or(0);
  return bytes % units::kMiB == 0 ? fmt::format("{}M", bytes / units::kMiB) : std::to_string(bytes);
}

// Quicker at a thousand requests of 64 KiB. Of two that are as quick, the one that reads less ahead.
double ease_of_device(const Conditions& conditions) {
  constexpr double kRequests = 1000;
  const Device& device = conditions.device;
  return -device.seconds_for(kRequests, 0) - device.seconds_for(0, kRequests * 64 * units::kKiB) -
         kRequests * device.latency_seconds.value_or(0) -
         units::ratio(device.read_ahead_bytes.value_or(0), 1e15);
}

}  // namespace

const Condition kCacheCondition{
    "cache",
    "cache",
    "STATE",
    "the page cache before each run: warm (default), cold or keep",
    kCacheStateNames,
    parse_cache,
    cache_word,
    [](const Conditions& of) {
      return of.cache == CacheState::warm ? 1 : of.cache == CacheState::cold ? 0 : 0.5;
    },
    [](const Conditions& of) { return "--cache " + cache_word(of); },
    {"cache", "state", "colder state", "with less cached", "with more"}};

const Condition kMemoryCondition{
    "memory",
    "memory_cap_bytes",
    "SIZE",
    "cap the command's memory, page cache included",
    {},
    parse_memory,
    memory_word,
    [](const Conditions& of) { return static_cast<double>(of.memory_bytes.value_or(0)); },
    [](const Conditions& of) { return Amount(of.memory_bytes).in_brief(units::bytes); },
    {"cap", "size", "smaller size", "with less memory", "with more"}};

const Condition kDeviceCondition{
    "device",
    "device",
    "KEY=VALUE,...",
    "answer for other storage, from cold: iops, bandwidth, latency, readahead",
    {},
    [](const std::string& word, Conditions& conditions) { conditions.device = Device::parse(word); },
    [](const Conditions& of) { return of.device.word(); },
    ease_of_device,
    [](const Conditions& of) { return of.device.label(); },
    {"device", "device", "slower device", "on the former", "on the latter"}};

std::vector<std::string> Conditions::options() const {
  std::vector<std::string> words;
  for (const Condition* each : kConditions) {
    if (each->word(*this) != each->word({default_cache()}))
      add_option(words, fmt::format("--{}", each->option), each->word(*this));
  }
  return words;
}

void Conditions::check() const {
  if (memory_bytes && cache == CacheState::keep)
    fail("--memory cannot cap pages that others have cached; use --cache warm or cold");
}

}  // namespace readshim
