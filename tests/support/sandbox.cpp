#include "tests/support/sandbox.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "tests/support/features.h"

namespace fs = std::filesystem;

static std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

// GTEST_SKIP returns only from the function that it is in. GoogleTest ends a test quietly on this exception.
[[noreturn]] static void leave_test(const char* reason) {
  [&] { GTEST_SKIP() << reason; }();
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, reason});
}

void Sandbox::SetUp() {
  // Not /tmp, which is often tmpfs, where O_DIRECT and eviction mean nothing.
  const char* parent = getenv("READSHIM_TEST_FOLDER");
  folder_ = fs::canonical(parent != nullptr ? parent : "/var/tmp") / "readshim-test-XXXXXX";
  ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  chmod(folder_.c_str(), 0755);
  folder_ += "/work";
  fs::create_directory(folder_);
  write_file("../script", "");
}

void Sandbox::TearDown() { fs::remove_all(fs::path(folder_).parent_path()); }

Result Sandbox::run(const std::string& command) const {
  const std::string build = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const std::string script =
      "cd " + shell_word(folder_) + " && export LC_ALL=C BUILD=" + shell_word(build) +
      " SOURCE=" + shell_word(READSHIM_SOURCE) +
      R"( && SHIM="$BUILD/libreadshim.so" PATH="$BUILD:$BUILD/tests/programs:$BUILD/scripts/programs:/usr/bin:$PATH")" +
      " && export SHIM && ulimit -c 0 && ulimit -Sn 1024 && timeout -k 5 300 bash -c " + shell_word(command) +
      " </dev/null >../out 2>../err";
  write_file("../script", script);
  const int status = std::system(("bash " + shell_word(folder_ + "/../script")).c_str());
  Result result{WEXITSTATUS(status), read_file("../out"), read_file("../err")};
  const auto says = [&](const char* text) {
    return (result.out + result.err).find(text) != std::string::npos;
  };
  if (!expects_refusal_on_xfs && is_on_xfs() &&
      (says("seeing half of a write") || says("needs-no-races") || says("The command says no-races") ||
       says("no-races was not tried")))
    leave_test("it uses mmap without no-races, which this file system needs");
  return result;
}

bool Sandbox::is_on_xfs() const { return may_be_on_xfs(folder_ + "/../script"); }

std::string Sandbox::ok(const std::string& command) const {
  const Result result = run(command);
  EXPECT_EQ(result.status, 0) << command << "\n" << result.err << result.out.substr(0, 2000);
  return result.out;
}

void Sandbox::expect_refusal(const std::string& command, const std::string& words, int status) const {
  const Result result = run(command);
  EXPECT_EQ(result.status, status) << command;
  EXPECT_CONTAINS(result.err, words) << command;
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << command << "\n" << result.err;
}

Json Sandbox::report(const std::string& arguments) const {
  return Json::parse(ok("readshim report --format json " + arguments));
}

Json Sandbox::traced(const std::string& arguments) const {
  ok("readshim run -q " + arguments);
  return report();
}

Json Sandbox::compared(const std::string& arguments, int status) const {
  const Result result = run("readshim compare --format json " + arguments);
  EXPECT_EQ(result.status, status) << arguments << "\n" << result.err;
  return Json::parse(result.out);
}

void Sandbox::write_file(const std::string& name, const std::string& content) const {
  std::ofstream(folder_ + "/" + name, std::ios::binary) << content;
}

std::string Sandbox::read_file(const std::string& name) const {
  std::ostringstream content;
  content << std::ifstream(folder_ + "/" + name, std::ios::binary).rdbuf();
  return content.str();
}

void Sandbox::make_data(const std::string& name, uint64_t size) const {
  std::mt19937_64 random(size);
  std::vector<uint64_t> words(size / 8 + 1);
  std::ranges::generate(words, std::ref(random));
  write_file(name, {reinterpret_cast<const char*>(words.data()), size});
}

bool Sandbox::has(const std::string& feature) const {
  static std::map<std::string, bool> answers;
  if (!answers.contains(feature)) answers.emplace(feature, has_feature(feature, folder_));
  return answers.at(feature);
}

Json file_in(const Json& report, const std::string& name) {
  for (const Json& file : report.at("files")) {
    if (file.at("path").get<std::string>().ends_with("/" + name)) return file;
  }
  throw std::runtime_error("the report has no file " + name);
}

std::set<std::string> finding_ids(const Json& findings) {
  std::set<std::string> ids;
  for (const Json& finding : findings) ids.insert(finding.at("id").get<std::string>());
  return ids;
}

std::string message_of(const Json& findings, const std::string& id) {
  for (const Json& finding : findings) {
    if (finding.at("id") == id) return finding.at("message");
  }
  throw std::runtime_error("no " + id + " among " + findings.dump());
}

uint64_t fallback_calls(const Json& file, const std::string& reason) {
  for (const Json& fallback : file.at("fallbacks")) {
    if (fallback.at("reason") == reason) return fallback.at("calls");
  }
  return 0;
}
