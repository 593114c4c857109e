// What a rule amounts to in the program's own terms, whatever its other options.
#pragma once

#include "shim/abi/rule.h"

namespace readshim {

// In order of how much of a program would have to change.
enum class Fix : uint8_t {
  none,
  // A hint is dropped.
  no_order_hint,
  no_prefetch,
  // A hint is added, or a flag taken out.
  random_hint,
  sequential_hint,
  load_whole,
  other_hint,
  no_direct,
  // A port.
  larger_reads,
  map_files,
  read_in_place_of_mapping,
  direct,
  ask_ahead,  // which no rule does; see `compare --prefetch`
  own_cache,  // nor this
};

constexpr Fix fix_of(const abi::Rule& rule) {
  using enum abi::Advice;
  if (abi::reads_from(rule.strategy, abi::Source::device) || rule.via_direct) return Fix::direct;
  if (abi::reads_from(rule.strategy, abi::Source::mapping)) return Fix::map_files;
  if (abi::replaces_mappings(rule.strategy)) return Fix::read_in_place_of_mapping;
  if (rule.chunk != 0) return Fix::larger_reads;
  if (abi::rewrites(rule.strategy)) return rule.nocache ? Fix::other_hint : Fix::no_direct;
  return rule.advice == random       ? Fix::random_hint
         : rule.advice == sequential ? Fix::sequential_hint
         : rule.advice == willneed   ? Fix::load_whole
         : rule.advice == hugepage   ? Fix::other_hint
         : rule.no_prefetch          ? Fix::no_prefetch
         : rule.advice == normal     ? Fix::no_order_hint
                                     : Fix::none;
}

enum class Effort : uint8_t { drop_a_hint, add_a_hint, port };
constexpr Effort effort_of(Fix fix) {
  return fix <= Fix::no_prefetch ? Effort::drop_a_hint
         : fix <= Fix::no_direct ? Effort::add_a_hint
                                 : Effort::port;
}

}  // namespace readshim
