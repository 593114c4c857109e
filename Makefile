# `make` builds the command and the library. See README.md for the other targets.
VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local
CXXFLAGS ?= -O2 -g1
# A newer compiler's warning must not stop a user's build, so only CI sets this to -Werror.
WERROR ?=

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

# One short line for each file, or with V=1 the whole command.
SAY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@echo "  $@";)

# The major version of GCC, or nothing for Clang.
GCC_VERSION := $(shell echo __clang__ __GNUC__ | $(CXX) -E -P -x c++ - 2>/dev/null | sed -n 's/^__clang__ //p')
PRECOMPILE ?= $(GCC_VERSION)

PROJECT_FLAGS := -std=c++20 -I. -Wall -Wextra $(WERROR) -DREADSHIM_VERSION='"$(VERSION)"'
# GCC 12 sees overlapping and oversized copies in ordinary std::string code (its bug 105329).
# On aarch64 it also notes how GCC 9 would have passed some arguments.
FALSE_WARNINGS := $(if $(filter 12,$(GCC_VERSION)),-Wno-restrict -Wno-stringop-overflow) $(if $(GCC_VERSION),-Wno-psabi)
COMPILE = $(CXX) $(CPPFLAGS) $(PROJECT_FLAGS) $(FALSE_WARNINGS) $(CXXFLAGS) -MMD -MP
# Last, so that they hold under a distribution's flags: the library may need nothing of libstdc++.
SHIM_FLAGS := -fPIC -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -fno-plt \
  -fasynchronous-unwind-tables -fno-delete-null-pointer-checks -fno-lto -ffunction-sections -fdata-sections -U_GLIBCXX_ASSERTIONS \
  -D_GLIBCXX_NO_ASSERTIONS -U_FORTIFY_SOURCE -fno-stack-protector
# The file itself, since -lc would bring glibc's loader too, and static code that musl cannot run.
SHIM_LIBS := -l:libc.so.6 -lgcc
# Two mappings fewer for the loader to make, which is 4% of a short process. LDFLAGS can undo it.
SHIM_LAYOUT := -Wl,-z,noseparate-code
# Some distributions pack relocations by default, which a loader before glibc 2.36 does not know of.
SHIM_LAYOUT += $(shell $(CXX) -Wl,--help 2>/dev/null | grep -qe nopack-relative-relocs && echo -Wl,-z,nopack-relative-relocs)
# Other linkers may not know the script's INSERT, and the library works without it.
SHIM_ORDER = $(if $(findstring GNU ld,$(shell $(CXX) $(LDFLAGS) -Wl,--version 2>/dev/null)),-T shim/order.ld)
PKG_CONFIG ?= pkg-config
# RE2 needs Abseil's libraries too from 2023 on, and which ones depends on the release.
RE2_LIBS := $(or $(shell $(PKG_CONFIG) --libs re2 2>/dev/null),-lre2)
ANALYZER_LIBS := -Wl,--as-needed -lboost_program_options -lfmt $(RE2_LIBS) -ldw -lelf -pthread

SHIM_SOURCES := $(wildcard shim/*/*.cpp)
SHIM_OBJECTS := $(SHIM_SOURCES:%.cpp=$(BUILD)/%.o)
ABI_OBJECTS := $(filter $(BUILD)/shim/abi/%,$(SHIM_OBJECTS))
# The analyzer and the tests are compiled a folder at a time, so that the templates which a folder's files share are
# compiled once. So two files of one folder cannot use one name for different things.
units_of = $(addprefix $(BUILD)/,$(addsuffix folder.o,$(sort $(dir $(wildcard $(1))))))
# These folders mostly wait for the kernel, or put a result into words, and compile faster with less optimization.
analyzer_units = $(patsubst %,$(BUILD)/analyzer/%/folder.o,$(1))
WAITING_OBJECTS := $(call analyzer_units,attach compare metric prefetch ptrace report/export run/memory run/process run/tracing)
WORDING_OBJECTS := $(call analyzer_units,advice cli tune run/probes run/server $(addprefix report/,comparison diff document prefetch))
# They come last, since the linker keeps the first copy of an inline function.
ANALYZER_OBJECTS := $(filter-out $(WAITING_OBJECTS) $(WORDING_OBJECTS),$(call units_of,analyzer/*/*.cpp analyzer/*/*/*.cpp)) \
  $(ABI_OBJECTS) $(WAITING_OBJECTS) $(WORDING_OBJECTS)
COMMAND_OBJECTS := $(BUILD)/analyzer/cli/main.o $(filter-out $(ABI_OBJECTS),$(ANALYZER_OBJECTS))

.PHONY: all shim tools demo bench lint install uninstall deb portable clean
all: $(BUILD)/readshim shim
shim: $(BUILD)/libreadshim.so

# Comes before all else, so that a missing package is named at once. `make shim` needs none of them.
$(BUILD)/deps-checked: scripts/check-build-deps
	@scripts/check-build-deps $(CXX) $(CPPFLAGS) -std=c++20 -- $(LDFLAGS) $(ANALYZER_LIBS)
	@mkdir -p $(@D) && touch $@
$(COMMAND_OBJECTS) $(BUILD)/analyzer/base/precompiled.h.gch: | $(BUILD)/deps-checked
ifneq ($(filter all install,$(or $(MAKECMDGOALS),all)),)
$(SHIM_OBJECTS) $(BUILD)/shim/base/precompiled.h.gch: | $(BUILD)/deps-checked
endif

$(BUILD)/libreadshim.so: $(SHIM_OBJECTS) shim/exports.map shim/order.ld
	$(SAY) $(CXX) $(CXXFLAGS) $(SHIM_LAYOUT) $(SHIM_ORDER) $(LDFLAGS) -shared -nodefaultlibs -o $@ $(SHIM_OBJECTS) $(SHIM_LIBS) \
	  -Wl,-z,defs,-z,now,-z,nodelete,-soname,libreadshim.so,--version-script=shim/exports.map

$(BUILD)/readshim: $(BUILD)/analyzer/cli/main.o $(ANALYZER_OBJECTS)
	$(SAY) $(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/shim/%: PART_FLAGS := $(SHIM_FLAGS)
# By default, GCC spends a tenth of its time on a folder in collecting garbage. This spares it that, for a quarter more memory.
FEW_COLLECTIONS := $(if $(GCC_VERSION),--param ggc-min-heapsize=786432)
# The sections let the portable player leave out what it does not call.
$(BUILD)/analyzer/%: PART_FLAGS := -ffunction-sections $(FEW_COLLECTIONS)
# GCC takes an empty optional for unset at these levels.
at_most = $(if $(filter -O2 -O3,$(CXXFLAGS)),$(1) $(if $(GCC_VERSION),-Wno-maybe-uninitialized))
$(WAITING_OBJECTS): private PART_FLAGS += $(call at_most,-O1)
$(WORDING_OBJECTS): private PART_FLAGS += $(call at_most,-Og)
BUILD_OBJECT = $(SAY) mkdir -p $(@D) && $(COMPILE) $(PART_FLAGS) $(addprefix -include ,$(basename $(filter %.gch,$^))) -c -o $@ $<
$(BUILD)/%.o: %.cpp
	$(BUILD_OBJECT)
$(BUILD)/%/folder.o: $(BUILD)/%/folder.cpp
	$(BUILD_OBJECT)
$(BUILD)/%/folder.cpp: %/.
	@mkdir -p $(@D) && printf '#include "%s"  // NOLINT\n' $(filter-out %/main.cpp,$(sort $(wildcard $*/*.cpp))) > $@.$$$$ && mv $@.$$$$ $@

# GCC reads NAME.gch in place of the header NAME. If the flags have changed since, it reads the copy of NAME.
$(BUILD)/%.h.gch: %.h
	@mkdir -p $(@D) && cp $< $(@D)
	$(SAY) $(COMPILE) $(PART_FLAGS) -x c++-header -o $@ $<
$(SHIM_OBJECTS): $(if $(PRECOMPILE),$(BUILD)/shim/base/precompiled.h.gch)
$(COMMAND_OBJECTS): $(if $(PRECOMPILE),$(BUILD)/analyzer/base/precompiled.h.gch)

# The programs that the benchmarks and labs measure.
tools: $(patsubst %.cpp,$(BUILD)/%,$(wildcard scripts/programs/*.cpp)) $(BUILD)/scripts/programs/case_book \
  $(patsubst %.cpp,$(BUILD)/%.so,$(wildcard scripts/floors/*.cpp))
$(BUILD)/scripts/floors/%.so: scripts/floors/%.cpp
	@mkdir -p $(@D)
	$(SAY) $(COMPILE) -U_FORTIFY_SOURCE -fPIC -fno-exceptions $(LDFLAGS) -shared -Wl,--as-needed,-z,noseparate-code -o $@ $<
$(BUILD)/scripts/programs/case_book: $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard scripts/case_book/*.cpp))
	@mkdir -p $(@D)
	$(SAY) $(CXX) $(CXXFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^
$(BUILD)/scripts/programs/%: scripts/programs/%.cpp
	@mkdir -p $(@D)
	$(SAY) $(COMPILE) $(LDFLAGS) -pthread -Wl,--as-needed -o $@ $<

demo:
	@scripts/deps build demo
	@$(MAKE) all
	@BUILD=$(BUILD) scripts/demo

bench:
	@scripts/deps build bench lab postgres
	@BUILD=$(BUILD) scripts/bench $(ONLY)

LINTED_FOLDERS = $(if $(FILES),,$(patsubst %.o,%.cpp,$(filter %/folder.o,$(ANALYZER_OBJECTS) $(TEST_OBJECTS))))
lint:
	@scripts/deps build test lint
	@$(MAKE) -s shim $(LINTED_FOLDERS)
	@scripts/check-structure $(BUILD)/libreadshim.so
	@mkdir -p $(BUILD) && cp --parents .clang-tidy tests/.clang-tidy $(BUILD)
	@FOLDERS='$(LINTED_FOLDERS)' scripts/lint $(FILES) -- $(PROJECT_FLAGS) -DREADSHIM_SOURCE='"."'

# Each is MODE:SOURCE:DESTINATION. The command looks for the library in ../lib from itself.
INSTALLED := 755:$(BUILD)/readshim:bin/readshim 644:$(BUILD)/libreadshim.so:lib/libreadshim.so \
  644:$(BUILD)/readshim.1:share/man/man1/readshim.1 \
  644:scripts/package/readshim.bash:share/bash-completion/completions/readshim \
  644:scripts/package/_readshim:share/zsh/site-functions/_readshim \
  $(foreach page,README.md $(wildcard docs/*.* docs/*/*.*),644:$(page):share/doc/readshim/$(page))
field = $(word $(1),$(subst :, ,$(2)))
export INSTALL_ROOT = $(DESTDIR)$(PREFIX)

$(BUILD)/readshim.1: $(BUILD)/readshim scripts/package/make-manual
	$(SAY) scripts/package/make-manual $< > $@

install: all $(BUILD)/readshim.1
	$(foreach file,$(INSTALLED),install -D -m $(call field,1,$(file)) $(call field,2,$(file)) \
	  "$$INSTALL_ROOT/$(call field,3,$(file))" &&) true

uninstall:
	rm -f $(foreach file,$(INSTALLED),"$$INSTALL_ROOT/$(call field,3,$(file))")
	find "$$INSTALL_ROOT/share/doc/readshim" -depth -type d -empty -delete 2>/dev/null || true

DEB_FOLDER ?= $(BUILD)/deb
deb:
	@scripts/deps build deb
	rm -rf "$(DEB_FOLDER)/root" "$(DEB_FOLDER)/debian"
	@$(MAKE) install DESTDIR="$(DEB_FOLDER)/root" PREFIX=/usr
	scripts/package/make-deb "$(DEB_FOLDER)" $(VERSION)

# One archive that needs nothing installed. It is also left unpacked, in $(BUILD)/portable.
PORTABLE := $(BUILD)/readshim-$(VERSION)-$(firstword $(subst -, ,$(shell $(CXX) -dumpmachine 2>/dev/null))).tar.gz
portable:
	@scripts/deps build portable
	@$(MAKE) $(PORTABLE)
$(PORTABLE): scripts/package/make-portable $(addprefix $(BUILD)/,static/readshim static/player libreadshim.so) README.md
	$(SAY) scripts/package/make-portable $(BUILD) $@ $(CXX)

# From an archive, so that the player takes only what it needs.
$(BUILD)/static/analyzer.a: $(ANALYZER_OBJECTS) $(BUILD)/static/fmt.o
	$(SAY) mkdir -p $(@D) && rm -f $@ && $(AR) rcsT $@ $^
# Debian has no static fmt, but all of it is in its headers, and GCC can be told to keep that.
$(BUILD)/static/fmt.o:
	@mkdir -p $(@D)
	$(SAY) $(CXX) $(CPPFLAGS) -std=c++20 -O1 -fno-inline -fkeep-inline-functions -ffunction-sections -DFMT_HEADER_ONLY \
	  -include fmt/format.h -c -o $@ -x c++ /dev/null
STATIC_ELFUTILS := $(BUILD)/scripts/package/static_elfutils.o
STATIC_LIBS = -lboost_program_options $(shell $(PKG_CONFIG) --static --libs re2 libdw) $(STATIC_ELFUTILS)
$(BUILD)/static/readshim $(BUILD)/static/player: | $(STATIC_ELFUTILS)
$(BUILD)/static/readshim: $(BUILD)/analyzer/cli/main.o $(BUILD)/scripts/package/static_libc.o $(BUILD)/static/analyzer.a
	$(SAY) $(CXX) $(CXXFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections,--wrap=dlopen -pthread -o $@ $^ $(STATIC_LIBS)
$(BUILD)/static/player: $(BUILD)/scripts/package/player.o $(BUILD)/static/analyzer.a
	$(SAY) $(CXX) $(CXXFLAGS) $(LDFLAGS) -static-libstdc++ -static-libgcc -s -Wl,--gc-sections -pthread -o $@ $^ \
	  -Wl,-Bstatic $(filter-out -lm -lpthread -ldl,$(STATIC_LIBS)) -Wl,-Bdynamic,--as-needed

include tests/tests.mk

clean:
	rm -rf $(BUILD)

-include $(wildcard $(addsuffix /*/*.d,$(addprefix $(BUILD)/,shim analyzer analyzer/* tests tests/programs scripts)))
