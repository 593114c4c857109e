// `doctor` must agree with the probes by which the tests skip. Where they differ, one of them is wrong.
#include "tests/support/features.h"
#include "tests/support/sandbox.h"

namespace {

class Doctor : public Sandbox {
 protected:
  void expect_agreement_under(const std::string& launcher) const {
    EXPECT_CONTAINS(ok(launcher + R"( "$BUILD"/tests/tests --gtest_filter=Doctor.AgreesWithTheProbes)"),
                    "[       OK ] Doctor.AgreesWithTheProbes");
  }
};

TEST_F(Doctor, AgreesWithTheProbes) {
  const std::string text = ok("set -o pipefail; readshim doctor | tr -s '[:space:]' ' '");
  for (const Feature& feature : all_features()) {
    EXPECT_EQ(text.find(feature.doctors_yes) != std::string::npos, has(feature.name))
        << feature.name << ": " << text;
  }
}

TEST_F(Doctor, AgreesWhereTheKernelRefuses) {
  if (run("refused fatal true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  for (const char* launcher : {"refused asynchronous", "refused userfaultfd", "refused dispatch",
                               "refused direct-open", "refused fatal", "barred ptrace", "barred seccomp"})
    expect_agreement_under(launcher);
}

TEST_F(Doctor, AgreesOnTmpfs) {
  if (run("test -w /dev/shm").status != 0) GTEST_SKIP() << "/dev/shm is not writable";
  expect_agreement_under("READSHIM_TEST_FOLDER=/dev/shm");
}

}  // namespace
