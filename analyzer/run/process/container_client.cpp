#include "analyzer/run/process/container_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "analyzer/base/installation.h"
#include "analyzer/base/json.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/program_kind.h"
#include "shim/abi/glob.h"

namespace readshim {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kInside = "/readshim";
constexpr const char* kProgramInside = "/readshim/bin/readshim";
constexpr const char* kByAttach =
    "To trace a container that is running, attach to it from the host: sudo readshim attach PID, with the "
    "PID that `docker inspect -f '{{.State.Pid}}' NAME` prints.";

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// The options of `run` and `exec` in docker, podman and nerdctl take a value, but for these.
bool takes_next_word(const std::string& option) {
  if (!option.starts_with("--")) return option.find_first_not_of("ditPq", 1) == option.size() - 1;
  return option.find('=') == std::string::npos && !is_among(option.substr(2), {"detach",
                                                                               "disable-content-trust",
                                                                               "env-host",
                                                                               "http-proxy",
                                                                               "init",
                                                                               "interactive",
                                                                               "no-healthcheck",
                                                                               "no-hostname",
                                                                               "no-hosts",
                                                                               "oom-kill-disable",
                                                                               "passwd",
                                                                               "privileged",
                                                                               "publish-all",
                                                                               "quiet",
                                                                               "read-only",
                                                                               "read-only-tmpfs",
                                                                               "replace",
                                                                               "rm",
                                                                               "rmi",
                                                                               "rootfs",
                                                                               "sig-proxy",
                                                                               "tls-verify",
                                                                               "tty",
                                                                               "unsetenv-all",
                                                                               "use-api-socket",
                                                                               ""});
}

// "CLIENT VERB OPTIONS TARGET COMMAND", where the target is an image or a container.
struct Request {
  Words client;  // with what comes before it, and its own options
  std::string verb;
  Words options;
  std::optional<std::string> entrypoint;
  bool detaches = false;
  std::string target;
  Words command;
};

Request parse(const Words& words, Words::const_iterator verb) {
  Request request;
  request.client = {words.begin(), *(verb - 1) == "container" ? verb - 1 : verb};
  request.verb = *verb;
  auto word = verb + 1;
  for (; word != words.end() && word->starts_with('-'); ++word) {
    const std::string& option = *word;
    const bool has_value = takes_next_word(option) && word + 1 != words.end();
    if (has_value) ++word;
    if (option == "--entrypoint" || option.starts_with("--entrypoint=")) {
      request.entrypoint = has_value ? *word : option.substr(option.find('=') + 1);
      continue;
    }
    const std::string letters = option.substr(0, option.find_first_not_of("ditPq", 1));
    request.detaches = request.detaches || option == "--detach" || letters.find('d') != std::string::npos;
    append(request.options, has_value ? Words{option, *word} : Words{option});
  }
  if (word == words.end()) return request;
  request.target = *word;
  request.command = {word + 1, words.end()};
  return request;
}

// Null if the client cannot tell, as before the image is pulled.
Json config_of_image(const Request& request) {
  Words words = request.client;
  append(words, {"image", "inspect", "--format", "{{json .Config}}", request.target});
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): every word is quoted
  const std::unique_ptr<FILE, int (*)(FILE*)> answer(
      popen((shell_command(words) + " 2>/dev/null").c_str(), "re"), pclose);
  const Json config = answer ? Json::parse(answer.get(), nullptr, false) : Json();
  return config.is_object() ? config : Json();
}

Words words_in(const Json& config, const char* key) {
  Words words;
  for (const Json& word : config.is_object() ? config.value(key, Json()) : Json()) {
    if (word.is_string()) words.push_back(word);
  }
  return words;
}

// Our command takes the place of the image's entry point, and so must start that itself.
void find_command(const Request& request, ContainerWay& way) {
  const bool has_image = std::ranges::count(request.options, "--rootfs") == 0;
  const Json config = has_image && !request.entrypoint ? config_of_image(request) : Json::object();
  way.command = words_in(config, "Entrypoint");
  if (!request.entrypoint.value_or("").empty()) way.command = {*request.entrypoint};
  append(way.command, request.command.empty() ? words_in(config, "Cmd") : request.command);
  if (way.command.empty()) way.command = {"COMMAND"};
  if (config.is_null())
    way.advice += " The image could not be inspected, so put its entry point, if it has one, after the --.";
}

}  // namespace

ContainerWay find_way_into_container(const Words& command, const Words& run_options) {
  const auto client = std::ranges::find_if(command, is_container_client);
  if (client == command.end() || (client != command.begin() &&
                                  !is_among(abi::base_name(command[0]), {"sudo", "doas", "env", "timeout"})))
    return {};
  ContainerWay way{std::string(abi::base_name(*client))};
  const auto verb = std::find_if(client + 1, command.end(), [](const std::string& word) {
    return is_among(word, {"run", "exec", "start", "restart", "up", "compose"});
  });
  // Any other use, such as loading an image, is the client's own work.
  if (verb == command.end()) return {};
  const bool is_known =
      is_among(way.client, {"docker", "podman", "nerdctl"}) && is_among(*verb, {"run", "exec"});
  const Request request = is_known ? parse(command, verb) : Request{};
  const auto portable = portable_folder();
  const std::string folder = portable.value_or("/opt/readshim");
  way.advice =
      "readshim must run inside the container, from its portable archive. To keep the trace, give -o a "
      "folder on a volume.";
  if (!portable) way.advice += " Unpack the one that `make portable` builds as /opt/readshim.";
  if (request.target.empty() || request.detaches) way.advice += fmt::format(" {}", kByAttach);
  if (request.target.empty()) return way;
  Words start = request.client;
  start.push_back(request.verb);
  if (request.verb == "run") {
    append(start, {"-v", fmt::format("{}:{}:ro", folder, kInside), "--entrypoint", kProgramInside});
    append(start, run_options);
    append(start, request.options);
    start.push_back(request.target);
    find_command(request, way);
  } else {
    Words copy = request.client;
    append(copy, {"cp", folder + "/.", fmt::format("{}:{}", request.target, kInside)});
    way.start = shell_command(copy) + " && ";
    append(start, request.options);
    append(start, {request.target, kProgramInside});
    way.command = request.command;
  }
  way.start += shell_command(start);
  return way;
}

}  // namespace readshim
