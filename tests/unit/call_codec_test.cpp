#include "shim/abi/call_codec.h"

#include <gtest/gtest.h>

#include <random>

namespace readshim::abi {
namespace {

auto fields(const Call& call) {
  return std::tuple(call.kind.bits(), call.file, call.thread, call.stack, call.start, call.duration,
                    call.offset, call.length, call.result, call.rewritten, call.detail);
}

TEST(CallCodec, ReturnsWhatWentInEvenAfterAnAbandonedRecord) {
  std::mt19937_64 random(1);
  const auto number = [&] { return random() >> random() % 64 << random() % 14; };
  CallCodec encoder;
  CallCodec decoder;
  Call call;
  std::array<uint8_t, kMaxCallSize> bytes{};
  for (int i = 0; i < 100'000; ++i) {
    for (uint64_t* field : {&call.start, &call.duration, &call.length, &call.rewritten, &call.detail}) {
      if (random() % 3 == 0) *field = number();
    }
    for (uint32_t* field : {&call.file, &call.thread, &call.stack}) {
      if (random() % 3 == 0) *field = static_cast<uint32_t>(number());
    }
    call.kind = std::bit_cast<CallKind>(static_cast<uint32_t>(number()));
    call.offset = random() % 9 == 0 ? kUnknownOffset : static_cast<int64_t>(number() >> 2);
    call.result = static_cast<int64_t>(random() % 2 == 0 ? call.length : number());
    const bool abandoned = random() % 50 == 0;
    if (abandoned) encoder.encode(Call{{}, 7, 8, 9}, bytes.data());
    const uint8_t* end = encoder.encode(call, bytes.data(), abandoned);
    Call decoded;
    ASSERT_EQ(decoder.decode(bytes.data(), decoded), end);
    ASSERT_EQ(fields(decoded), fields(call));
  }
}

TEST(CallCodec, NoRecordIsLongerThanTheLimit) {
  std::array<uint8_t, 2 * kMaxCallSize> bytes{};
  bytes.fill(0xff);
  Call call;
  EXPECT_LE(CallCodec().decode(bytes.data(), call), bytes.data() + kMaxCallSize);
}

}  // namespace
}  // namespace readshim::abi
