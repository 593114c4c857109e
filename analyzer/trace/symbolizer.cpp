#include "analyzer/trace/symbolizer.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "analyzer/base/file.h"

namespace readshim {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype(&std::free)>;

std::optional<std::string> demangled(const char* name) {
  if (name == nullptr) return std::nullopt;
  std::string symbol(std::string_view(name).substr(0, std::string_view(name).find('@')));
  if (!symbol.starts_with("_Z")) return symbol;
  const Malloced<char> plain(__cxxabiv1::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                             std::free);
  return plain ? plain.get() : symbol;
}

std::optional<std::string> function_name(Dwarf_Die* scope) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
  return demangled(name != nullptr ? name : dwarf_diename(scope));
}

// The place that an inlined function was called from.
void move_to_caller(Dwarf_Die* unit, Dwarf_Die* inlined, SourceFrame& frame) {
  Dwarf_Attribute attribute;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  frame.file.reset();
  frame.line.reset();
  if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
      dwarf_getsrcfiles(unit, &files, nullptr) != 0) {
    return;
  }
  if (const char* name = dwarf_filesrc(files, file, nullptr, nullptr)) frame.file = name;
  frame.line = static_cast<int>(line);
}

// Appends the inlined functions that hold `address`, outermost first.
void find_inlined(Dwarf_Die parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool holds = dwarf_haspc(&child, address) == 1;
    if (holds && tag == DW_TAG_inlined_subroutine) found.push_back(child);
    // The code of a lambda or a local class is described inside a function that does not contain it.
    if (dwarf_haschildren(&child) == 1 && (holds || tag != DW_TAG_inlined_subroutine))
      find_inlined(child, address, found);
    if (holds) return;
  }
}

}  // namespace

class Symbolizer::Module {
 public:
  Module(const ModuleName& name, const std::string& path_here) : path_(name.path) {
    static const Dwfl_Callbacks kCallbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                           dwfl_offline_section_address, nullptr};
    if (!path_.starts_with('/')) return;
    changed_ = true;
    session_.reset(dwfl_begin(&kCallbacks));
    if (!session_ || !File::regular(path_here)) return;
    Dwfl_Module* module = dwfl_report_elf(session_.get(), "", path_here.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    GElf_Addr ignored = 0;
    if (module == nullptr || dwfl_module_getelf(module, &ignored) == nullptr) return;
    const unsigned char* id = nullptr;
    const int length = std::max(0, dwfl_module_build_id(module, &id, &ignored));
    changed_ = name.build_id != std::string(id, id + length);
    if (!changed_) module_ = module;
  }

  bool changed() const { return changed_; }

  const std::vector<SourceFrame>& frames_at(uint64_t address) {
    const auto [found, is_new] = frames_.try_emplace(address);
    if (is_new) found->second = resolve(address);
    return found->second;
  }

 private:
  // Clang writes no address index, which libdw needs for a direct look-up.
  Dwarf_Die* unit_at(Dwarf_Addr address, Dwarf_Addr& bias) {
    Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
    if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
    unit = nullptr;
    while ((unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr &&
           dwarf_haspc(unit, address - bias) != 1) {
    }
    return unit;
  }

  std::vector<SourceFrame> resolve(uint64_t return_address) {
    SourceFrame frame;
    if (!path_.empty()) frame.module = path_;
    frame.offset = return_address;
    if (module_ == nullptr) return {frame};
    const Dwarf_Addr call = return_address - 1;
    std::vector<SourceFrame> frames;
    Dwarf_Addr bias = 0;
    if (Dwarf_Die* unit = unit_at(call, bias)) {
      Dwarf_Line* line = dwarf_getsrc_die(unit, call - bias);
      if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) frame.file = file;
      if (int number = 0; dwarf_lineno(line, &number) == 0) frame.line = number;
      std::vector<Dwarf_Die> inlined;
      find_inlined(*unit, call - bias, inlined);
      for (auto scope = inlined.rbegin(); scope != inlined.rend(); ++scope) {
        frames.push_back(frame);
        frames.back().function = function_name(&*scope);
        frames.back().inlined = true;
        move_to_caller(unit, &*scope, frame);
      }
    }
    // In a stripped module the nearest symbol is usually some other function.
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name = dwfl_module_addrinfo(module_, call, &offset, &symbol, nullptr, nullptr, nullptr);
    if (offset < symbol.st_size) frame.function = demangled(name);
    frames.push_back(frame);
    return frames;
  }

  std::string path_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  bool changed_ = false;
  std::map<uint64_t, std::vector<SourceFrame>> frames_;
};

std::string SourceFrame::label() const {
  if (function) return *function;
  return module ? fmt::format("{}+{:#x}", std::filesystem::path(*module).filename().string(), offset)
                : "(generated code)";
}

std::string fold_stack(const std::vector<SourceFrame>& frames) {
  std::string stack;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    std::string label = frame->label();
    std::ranges::replace(label, ';', ':');
    stack += (stack.empty() ? "" : ";") + label;
  }
  return stack;
}

Symbolizer::Symbolizer(const ForeignMounts* mounts) : mounts_(mounts) {}
Symbolizer::~Symbolizer() = default;

const std::vector<SourceFrame>& Symbolizer::frames_at(const ModuleName& module, uint64_t address) {
  std::unique_ptr<Module>& known = modules_[module];
  if (!known)
    known = std::make_unique<Module>(
        module, mounts_ != nullptr ? mounts_->find(module.path).value_or("") : module.path);
  return known->frames_at(address);
}

std::vector<std::string> Symbolizer::changed_modules() const {
  std::vector<std::string> paths;
  for (const auto& [name, module] : modules_) {
    if (module->changed()) paths.push_back(name.path);
  }
  return paths;
}

}  // namespace readshim
