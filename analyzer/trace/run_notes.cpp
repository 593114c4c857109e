#include "analyzer/trace/run_notes.h"

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/json.h"
#include "analyzer/base/output.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/image.h"

namespace readshim {

// A key that is missing keeps its default, so that later versions can add keys.
#define READSHIM_JSON_FIELDS(Type, ...)                                         \
  void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))    \
  }                                                                             \
  void from_json(const Json& json, Type& value) {                               \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(READSHIM_JSON_FIELD, __VA_ARGS__)) \
  }
#define READSHIM_JSON_FIELD(name) \
  if (json.contains(#name)) json.at(#name).get_to(value.name);

READSHIM_JSON_FIELDS(CapUsage, cap_bytes, peak_bytes, refault_bytes, reclaimed_bytes, cached_bytes, kills,
                     was_killed_by_oomd)
READSHIM_JSON_FIELDS(DiskUse, requests, bytes, request_seconds, busy_seconds)
READSHIM_JSON_FIELDS(Device, iops, bandwidth, latency_seconds, read_ahead_bytes, how, why_not_capped)
READSHIM_JSON_FIELDS(TouchNotes::Module, path, build_id)
READSHIM_JSON_FIELDS(TouchNotes, source, no_faults, count, missed, files, modules, stacks)
READSHIM_JSON_FIELDS(Usage, wall_seconds, user_seconds, system_seconds, minor_faults, major_faults,
                     device_bytes, peak_memory_bytes, read_chars, exit_status, cap, disk, ready_seconds)
READSHIM_JSON_FIELDS(ForeignMounts, root, places)
READSHIM_JSON_FIELDS(ContainerWay, client, start, command, advice)
READSHIM_JSON_FIELDS(Attachment, pid, reads_by, no_tracepoints, lost_events, unnamed_reads, unnamed_bytes,
                     doubtful_reads, doubtful_bytes, has_ended, mounts)
READSHIM_JSON_FIELDS(SampledPages, image, mapping, file, extents, settled_counts)
READSHIM_JSON_FIELDS(FinalState, path, size, resident_bytes, allocated_bytes, modified_ns, counts_fetches)
READSHIM_JSON_FIELDS(Stretch, from_realtime_ns, to_realtime_ns, usage, unseen_bytes, running_pids)
READSHIM_JSON_FIELDS(RunNotes, host, command, options, program, input, had_nameless_input, folder, written_in,
                     policy, logged, pid, start_realtime_ns, usage, load, swap_bytes, max_map_count,
                     memory_bytes, peak_mappings, gaps, samples, touches, files, device, read_ahead_settings,
                     attachment, container, changed_user)

namespace {

constexpr std::string_view kStart = R"({"readshim_run":)";
constexpr size_t kMaxNotesBytes = 64 << 20;
constexpr int kMaxDepth = 8;

// Paths and arguments are bytes, and JSON is Unicode.
void convert_text(RunNotes& notes, std::string (*convert)(std::string_view)) {
  for (std::string* text :
       {&notes.host, &notes.program, &notes.input, &notes.folder, &notes.written_in, &notes.policy})
    *text = convert(*text);
  for (std::string& word : notes.command) word = convert(word);
  for (std::string& word : notes.options) word = convert(word);
  for (TouchNotes::Module& module : notes.touches.modules) module.path = convert(module.path);
  for (auto& [image, id] : notes.touches.files) image = convert(image);
  for (FinalState& file : notes.files) file.path = convert(file.path);
  for (std::string& word : notes.container.command) word = convert(word);
  if (!notes.attachment) return;
  for (auto& [point, place] : notes.attachment->mounts.places) {
    point = convert(point);
    place = convert(place);
  }
}

}  // namespace

void add_usage(Usage& sum, const Usage& more) {
  sum.user_seconds += more.user_seconds;
  sum.system_seconds += more.system_seconds;
  sum.unticked_seconds += more.unticked_seconds;
  sum.ready_seconds = std::max(sum.ready_seconds, more.ready_seconds);
  sum.minor_faults += more.minor_faults;
  sum.major_faults += more.major_faults;
  sum.device_bytes += more.device_bytes;
  sum.disk.add(more.disk);
  sum.peak_memory_bytes = std::max(sum.peak_memory_bytes, more.peak_memory_bytes);
  sum.read_chars = sum.read_chars || more.read_chars
                       ? std::optional(sum.read_chars.value_or(0) + more.read_chars.value_or(0))
                       : std::nullopt;
}

Usage usage_between(const Usage& before, Usage after) {
  const auto subtract = [](auto& figure, auto earlier) { figure -= std::min(figure, earlier); };
  subtract(after.user_seconds, before.user_seconds);
  subtract(after.system_seconds, before.system_seconds);
  after.unticked_seconds -= before.unticked_seconds;
  subtract(after.minor_faults, before.minor_faults);
  subtract(after.major_faults, before.major_faults);
  subtract(after.device_bytes, before.device_bytes);
  if (after.read_chars) subtract(*after.read_chars, before.read_chars.value_or(0));
  if (after.cap && before.cap) {
    subtract(after.cap->refault_bytes, before.cap->refault_bytes);
    subtract(after.cap->reclaimed_bytes, before.cap->reclaimed_bytes);
  }
  return after;
}

std::string file_name_of(const RunNotes& notes) {
  return fmt::format("run-{}-{}{}", notes.pid, notes.start_realtime_ns, kNotesSuffix);
}

void save_notes(const RunNotes& notes, const std::string& folder) {
  RunNotes escaped = notes;
  convert_text(escaped, valid_utf8);
  Json json{{"readshim_run", abi::kFormatVersion}};
  json.update(Json(escaped));
  Output output(Output::Private{}, folder + "/" + file_name_of(notes));
  output.write(json.dump() + "\n");
  output.commit(false);
}

RunNotes load_notes(const std::string& path) {
  const auto text = read_text(path, kMaxNotesBytes + 1);
  if (!text) fail("it cannot be opened: {}", describe_errno());
  if (text->size() > kMaxNotesBytes) fail("it is larger than 64 MiB, which is the limit");
  RunNotes notes;
  try {
    const Json json = Json::parse(*text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxDepth) fail("it is corrupt");
      return true;
    });
    if (json.at("readshim_run").get<uint64_t>() > abi::kFormatVersion) {
      throw NewerFormat("its format is newer than this readshim reads; upgrade readshim");
    }
    json.get_to(notes);
  } catch (const Json::exception&) {
    fail("it is corrupt");
  }
  const auto is_sound = [](auto extent) {
    return extent.first <= extent.second && extent.second < kMaxOffset;
  };
  if (!std::ranges::all_of(notes.samples,
                           [&](auto& sample) { return std::ranges::all_of(sample.extents, is_sound); }) ||
      !(notes.usage.wall_seconds >= 0 && notes.usage.wall_seconds < 1e9) ||
      (notes.load && (notes.load->from_realtime_ns < notes.start_realtime_ns ||
                      notes.load->to_realtime_ns < notes.load->from_realtime_ns))) {
    fail("it is corrupt");
  }
  convert_text(notes, unescape);
  // It was printable when it was written, and goes to the terminal as it is.
  if (std::ranges::any_of(notes.container.start, [](unsigned char c) { return std::iscntrl(c) != 0; }))
    fail("it is corrupt");
  return notes;
}

bool looks_like_notes(const std::string& path) {
  return kStart.starts_with(read_text(path, kStart.size()).value_or("?"));
}

}  // namespace readshim
