#include "analyzer/advice/engines.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analyzer/base/text.h"
#include "shim/abi/glob.h"

namespace readshim {
namespace {

using enum Engine;

struct Sign {
  Engine engine;
  const char* name;
  const char* data;   // globs, of which one must match the busiest file, unless it starts with `magic`
  const char* other;  // and if any are given, one of these some other file
  std::string_view magic = {};
  const char* word = nullptr;  // of the command, which must match too
};

// clang-format off
constexpr auto kSigns = std::to_array<Sign>({
    // A process that is already running has read the other files long ago, so each has a second row.
    {opensearch, "OpenSearch", "/**/indices/*/*/index/*", "opensearch.yml"},
    {opensearch, "OpenSearch", "/**/indices/*/*/index/*", "", "", "org.opensearch.bootstrap.*"},
    {lucene, "Lucene", "_*.*", "segments_*"},
    {lucene, "Lucene", "_*.cfs _*.fdt _*_Lucene*", "", "", "java"},
    {postgresql, "PostgreSQL", "/**/base/*/* /**/pg_tblspc/** /**/PG_*_*/*/*", "PG_VERSION"},
    {rocksdb, "RocksDB", "*.sst *.blob", "MANIFEST-*"},
    {sqlite, "SQLite", "", "", "SQLite format 3"},
    {llama_cpp, "llama.cpp", "*.gguf", ""},
    {pyarrow, "pyarrow", "*.parquet *.arrow *.feather", "/**/pyarrow/__pycache__/parquet* /**/pyarrow/parquet/** /**/pyarrow/**/feather.* /**/pyarrow/**/dataset.*"},
    {numpy, "numpy", "*.npy", "/**/numpy/**"},
});

struct Setting {
  Engine engine;
  Fix fix;
  const char* words;  // complete "the change to try is ..."
  // For the program whose name matches: an argument. A variable is `$NAME` and what to add to it.
  // `{}` stands for the MiB of a cache that would hold the data.
  const char* program = nullptr;
  const char* argument = nullptr;
  bool goes_first = false;
};

constexpr auto kSettings = std::to_array<Setting>({
    {sqlite, Fix::map_files, "PRAGMA mmap_size, which most builds limit to 2 GiB", "sqlite3", "-mmap 2147418112", true},
    {sqlite, Fix::own_cache, "a larger PRAGMA cache_size"},
    {rocksdb, Fix::map_files, "the option allow_mmap_reads", "db_bench", "--mmap_read=true"},
    {rocksdb, Fix::read_in_place_of_mapping, "allow_mmap_reads=false", "db_bench", "--mmap_read=false"},
    {rocksdb, Fix::direct, "the option use_direct_reads", "db_bench", "--use_direct_reads=true"},
    {rocksdb, Fix::no_direct, "use_direct_reads=false", "db_bench", "--use_direct_reads=false"},
    {rocksdb, Fix::no_order_hint, "advise_random_on_open=false", "db_bench", "--advise_random_on_open=false"},
    {rocksdb, Fix::random_hint, "the option advise_random_on_open", "db_bench", "--advise_random_on_open=true"},
    {rocksdb, Fix::larger_reads, "an iterator's ReadOptions::readahead_size", "db_bench", "--readahead_size=262144"},
    {rocksdb, Fix::ask_ahead, "MultiGet in place of Get, which reads a batch's blocks together"},
    {rocksdb, Fix::own_cache, "a larger block cache"},
    {lucene, Fix::map_files, "MMapDirectory in place of NIOFSDirectory"},
    {lucene, Fix::read_in_place_of_mapping, "NIOFSDirectory in place of MMapDirectory"},
    {lucene, Fix::load_whole, "MMapDirectory.setPreload"},
    {lucene, Fix::no_prefetch, "MMapDirectory with no setPreload"},
    {lucene, Fix::no_order_hint, "the property org.apache.lucene.store.defaultReadAdvice=NORMAL, from Lucene 10",
     "java", "-Dorg.apache.lucene.store.defaultReadAdvice=NORMAL", true},
    {lucene, Fix::random_hint, "the property org.apache.lucene.store.defaultReadAdvice=RANDOM, from Lucene 10",
     "java", "-Dorg.apache.lucene.store.defaultReadAdvice=RANDOM", true},
    {opensearch, Fix::map_files, "index.store.type: mmapfs", "opensearch", "-Eindex.store.type=mmapfs"},
    {opensearch, Fix::read_in_place_of_mapping, "index.store.type: niofs", "opensearch", "-Eindex.store.type=niofs"},
    {opensearch, Fix::load_whole, "index.store.preload with index.store.type: mmapfs, which loads the files as an index opens", "opensearch",
     "-Eindex.store.type=mmapfs -Eindex.store.preload=*"},
    {opensearch, Fix::no_prefetch, "an empty index.store.preload"},
    {opensearch, Fix::no_order_hint, "the JVM option -Dorg.apache.lucene.store.defaultReadAdvice=NORMAL, from OpenSearch 3",
     "opensearch", "$OPENSEARCH_JAVA_OPTS -Dorg.apache.lucene.store.defaultReadAdvice=NORMAL"},
    {opensearch, Fix::random_hint, "the JVM option -Dorg.apache.lucene.store.defaultReadAdvice=RANDOM, from OpenSearch 3",
     "opensearch", "$OPENSEARCH_JAVA_OPTS -Dorg.apache.lucene.store.defaultReadAdvice=RANDOM"},
    {postgresql, Fix::map_files, "a larger shared_buffers, since it cannot map its tables", "postgres", "-c shared_buffers={}MB"},
    {postgresql, Fix::own_cache, "a larger shared_buffers", "postgres", "-c shared_buffers={}MB"},
    {postgresql, Fix::ask_ahead, "a higher effective_io_concurrency, which helps bitmap scans", "postgres", "-c effective_io_concurrency=64"},
    {postgresql, Fix::no_prefetch, "effective_io_concurrency=0", "postgres", "-c effective_io_concurrency=0"},
    {postgresql, Fix::load_whole, "the extension pg_prewarm"},
    {postgresql, Fix::no_direct, "an empty debug_io_direct", "postgres", "-c debug_io_direct="},
    {llama_cpp, Fix::read_in_place_of_mapping, "--no-mmap, which later builds spell --load-mode none", "llama-*", "$LLAMA_ARG_MMAP=0 $LLAMA_ARG_LOAD_MODE=none"},
    {llama_cpp, Fix::direct, "--direct-io, which later builds spell --load-mode dio", "llama-*", "$LLAMA_ARG_DIO=1 $LLAMA_ARG_LOAD_MODE=dio"},
    {llama_cpp, Fix::map_files, "its default way to load a model, which is a mapping"},
    {llama_cpp, Fix::no_direct, "its default way to load a model, which is a mapping"},
    {llama_cpp, Fix::no_order_hint, "its default, so leave out --numa"},
    {pyarrow, Fix::map_files, "memory_map=True, where the file is opened"},
    {pyarrow, Fix::read_in_place_of_mapping, "memory_map=False, where the file is opened"},
    {pyarrow, Fix::ask_ahead, "pre_buffer=True, for Parquet"},
    {pyarrow, Fix::own_cache, "one ParquetFile that is kept, or metadata= with what an earlier one has read"},
    {numpy, Fix::map_files, "np.load with mmap_mode='r'"},
    {numpy, Fix::read_in_place_of_mapping, "np.load with no mmap_mode"},
    {numpy, Fix::random_hint, "array.base.madvise(mmap.MADV_RANDOM) on the memmap"},
    {numpy, Fix::sequential_hint, "array.base.madvise(mmap.MADV_SEQUENTIAL) on the memmap"},
    {numpy, Fix::load_whole, "np.load with no mmap_mode"},
});
// clang-format on

// llama.cpp has switches that make it copy its model. Wherever that takes time, its default is the thing to
// try.
std::optional<OwnSetting> without_copying_switch(std::vector<std::string> command) {
  for (const std::string_view option : {"--no-mmap", "--direct-io", "-dio", "--load-mode"}) {
    const auto found = std::ranges::find(command, option);
    const ptrdiff_t words = option == "--load-mode" ? 2 : 1;
    if (command.end() - found < words || (words == 2 && found[1].starts_with("mmap"))) continue;
    command.erase(found, found + words);
    return OwnSetting{
        fmt::format("In llama.cpp, the change to try is to leave out {}, so that it maps the model.", option),
        fmt::format("without {}", option), shell_command(command)};
  }
  return std::nullopt;
}

bool matches_any(const char* globs, std::string_view path) {
  return std::ranges::any_of(split(globs, ' '), [&](const std::string& glob) {
    return !glob.empty() && abi::glob_matches(glob, path);
  });
}

bool starts_with(const FileSummary& file, std::string_view magic) {
  std::string start(magic.size(), '\0');
  const File opened = !magic.empty() && file.host == host_name() ? File::regular(file.path_here()) : File();
  if (!opened) return false;
  posix_fadvise(opened.fd(), 0, 0, POSIX_FADV_RANDOM);  // so that only this page is cached
  return pread(opened.fd(), start.data(), start.size(), 0) > 0 && start == magic;
}

// "$A=1" sets a variable, and "$A -x" adds to one.
std::string variables_of(const std::vector<std::string>& words) {
  std::string line;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string name = words[i].substr(1);
    line += name.find('=') != std::string::npos ? name + " "
                                                : fmt::format("{0}=\"${0} {1}\" ", name, words.at(++i));
  }
  return line;
}

// An engine may refuse a setting that is given twice. An option of one letter may be apart from its value.
std::vector<std::string> without_setting(const std::vector<std::string>& arguments,
                                         const std::vector<std::string>& setting) {
  const std::string joined = join(setting, "");
  const std::string key = joined.substr(0, joined.find('=') + 1);
  std::vector<std::string> kept;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!key.empty() && arguments[i].size() == 2 && i + 1 < arguments.size() &&
        (arguments[i] + arguments[i + 1]).starts_with(key)) {
      ++i;
    } else if (key.empty() || !arguments[i].starts_with(key)) {
      kept.push_back(arguments[i]);
    }
  }
  return kept;
}

std::string command_with(const Setting& setting, std::vector<std::string> command, uint64_t data_bytes) {
  if (setting.program == nullptr) return "";
  const auto program = std::ranges::find_if(command, [&](const std::string& word) {
    return word.find_first_of(" =") == std::string::npos && abi::glob_matches(setting.program, word);
  });
  // A word that follows `env` or the like may be the program, but one after an option may be its value.
  if (program == command.end() ||
      std::any_of(command.begin(), program, [](auto& word) { return word.starts_with('-'); }))
    return "";
  const std::vector<std::string> words =
      split(fmt::format(fmt::runtime(setting.argument),
                        std::min(2 * data_bytes, memory_limit() / 2) / units::kMiB + 128),
            ' ');
  if (words[0].starts_with('$'))
    return program == command.begin() ? variables_of(words) + shell_command(command) : "";
  std::vector<std::string> arguments = without_setting({program + 1, command.end()}, words);
  if (words.back().starts_with('-')) arguments = without_setting(arguments, {words.back()});
  arguments.insert(setting.goes_first ? arguments.begin() : arguments.end(), words.begin(), words.end());
  command.erase(program + 1, command.end());
  append(command, arguments);
  return shell_command(command);
}

}  // namespace

Engine recognize_engine(const Summary& summary, const FileSet& files) {
  if (files.files.empty() || !summary.trace) return unknown;
  const FileSummary& busiest = *files.files[0];
  for (const Sign& sign : kSigns) {
    const auto is_other = [&](const TracedFile& file) { return matches_any(sign.other, file.path); };
    const auto is_word = [&](const std::string& word) { return matches_any(sign.word, word); };
    if ((matches_any(sign.data, busiest.path) || starts_with(busiest, sign.magic)) &&
        (*sign.other == '\0' || std::ranges::any_of(summary.trace->files, is_other)) &&
        (sign.word == nullptr || std::ranges::any_of(summary.run.command, is_word)))
      return sign.engine;
  }
  return unknown;
}

std::optional<OwnSetting> own_setting(Engine engine, std::optional<Fix> fix,
                                      const std::vector<std::string>& command, uint64_t data_bytes) {
  if (const auto simpler = engine == llama_cpp ? without_copying_switch(command) : std::nullopt)
    return simpler;
  const auto* const setting = std::ranges::find_if(
      kSettings, [&](const Setting& row) { return row.engine == engine && row.fix == fix; });
  if (setting == kSettings.end()) return std::nullopt;
  const char* name = std::ranges::find(kSigns, engine, &Sign::engine)->name;
  return OwnSetting{fmt::format("In {}, the change to try is {}.", name, setting->words),
                    fmt::format("{} setting", name), command_with(*setting, command, data_bytes)};
}

}  // namespace readshim
