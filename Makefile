# `make` builds the command and the library. See README.md for the other targets.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CXXFLAGS ?= -O2 -g
WERROR ?= -Werror

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

PROJECT_FLAGS := -std=c++20 -I. -Wall -Wextra $(WERROR) -DREADSHIM_VERSION='"$(VERSION)"'
# GCC 12 sees an overlapping copy in ordinary std::string code (its bug 105329).
PROJECT_FLAGS += $(if $(filter 12,$(shell echo __GNUC__ | $(CXX) -E -P -x c++ -)),-Wno-restrict)
COMPILE = $(CXX) $(CPPFLAGS) $(PROJECT_FLAGS) $(CXXFLAGS) -MMD -MP
# Last, so that they hold under a distribution's flags: the library may need nothing of libstdc++.
SHIM_FLAGS := -fPIC -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -fno-plt \
  -fasynchronous-unwind-tables -fno-delete-null-pointer-checks -fno-lto -U_GLIBCXX_ASSERTIONS \
  -D_GLIBCXX_NO_ASSERTIONS -U_FORTIFY_SOURCE
ANALYZER_LIBS := -lboost_program_options -lfmt -ldw -lelf -pthread

SHIM_SOURCES := $(wildcard shim/*/*.cpp)
SHIM_OBJECTS := $(SHIM_SOURCES:%.cpp=$(BUILD)/%.o)
ABI_OBJECTS := $(filter $(BUILD)/shim/abi/%,$(SHIM_OBJECTS))
ANALYZER_SOURCES := $(filter-out analyzer/cli/main.cpp,$(wildcard analyzer/*/*.cpp))
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%.cpp=$(BUILD)/%.o) $(ABI_OBJECTS)

.PHONY: all shim clean
all: $(BUILD)/readshim shim
shim: $(BUILD)/libreadshim.so

$(BUILD)/libreadshim.so: $(SHIM_OBJECTS) shim/exports.map
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -nodefaultlibs -o $@ $(SHIM_OBJECTS) -lc -lgcc \
	  -Wl,-z,defs,-z,now,-z,nodelete,--version-script=shim/exports.map

$(BUILD)/readshim: $(BUILD)/analyzer/cli/main.o $(ANALYZER_OBJECTS)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/shim/%.o: shim/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(SHIM_FLAGS) -c -o $@ $<

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
