// Counts in the trace how one open file was read ahead. For one thread at a time.
#pragma once

#include "shim/abi/trace_format.h"

namespace readshim::shim {

class AheadTally {
 public:
  // A read was started, and makes `in_flight` that are ahead of the reader.
  void count_start(uint32_t file, uint64_t bytes, uint64_t in_flight);
  // The reader has come to a piece.
  void count_arrival(uint32_t file, abi::Mechanism mechanism, uint64_t bytes);

 private:
  abi::AheadFact* fact_for(uint32_t file);

  abi::AheadFact* fact_ = nullptr;
  uint32_t session_ = 0;  // whose trace has it
};

}  // namespace readshim::shim
