# The tests, and the programs that they run. Included by the Makefile.
PROGRAMS := $(BUILD)/tests/programs
TEST_PROGRAMS := $(patsubst tests/programs/%.cpp,$(PROGRAMS)/%,$(wildcard tests/programs/*.cpp))
SPECIAL_PROGRAMS := $(PROGRAMS)/static_program $(PROGRAMS)/with_asan \
  $(if $(findstring x86_64,$(shell $(CXX) -dumpmachine 2>/dev/null)),$(PROGRAMS)/program32)
UNIT_OBJECTS := $(call units_of,tests/unit/*.cpp) $(BUILD)/tests/fuzz/targets.o
TEST_OBJECTS := $(UNIT_OBJECTS) $(call units_of,tests/cli/*.cpp tests/support/*.cpp)
# These programs' frames and calls are what is tested, so they do not take the user's flags.
BUILD_PROGRAM = $(SAY) mkdir -p $(@D) && $(CXX) $(PROJECT_FLAGS) -O1 -g -U_FORTIFY_SOURCE -MMD -MP -pthread -Wl,--as-needed -o $@ $<

.PHONY: test test-unit test-systems test-toolchains syntax test-build test-programs test-plugins sanitized fuzz
test:
	@scripts/deps build test
	@$(MAKE) test-build
	@scripts/run-tests $(BUILD)/tests/tests '$(FILTER)'

# Links no Sandbox and builds no program, so a test that needs either belongs in tests/cli.
test-unit:
	@scripts/deps build test
	@$(MAKE) $(BUILD)/tests/unit-tests
	@scripts/run-tests $(BUILD)/tests/unit-tests '$(FILTER)'

test-systems:
	@scripts/deps build test
	@$(MAKE) test-build
	@BUILD=$(BUILD) FILTER='$(FILTER)' scripts/test-systems $(if $(QUICK),--quick) $(ONLY)

test-toolchains:
	@scripts/deps build test
	@$(MAKE) test-build
	@BUILD=$(BUILD) scripts/test-toolchains $(if $(QUICK),--quick) $(ONLY)

# Parses the analyzer without building it.
syntax: $(patsubst %.o,%.parsed,$(filter %/folder.o,$(COMMAND_OBJECTS)))
%.parsed: %.cpp $(if $(PRECOMPILE),$(BUILD)/analyzer/base/precompiled.h.gch)
	$(SAY) $(COMPILE) $(FEW_COLLECTIONS) $(addprefix -include ,$(basename $(filter %.gch,$^))) -fsyntax-only -MT $@ -MF $@.d $< && touch $@

# The manual is here so that two tests that install at once do not both write it.
test-build: all $(BUILD)/readshim.1 tools test-programs test-plugins sanitized $(SPECIAL_PROGRAMS) $(BUILD)/tests/tests
test-programs: $(TEST_PROGRAMS)
test-plugins: $(addprefix $(PROGRAMS)/,first_plugin.so second_plugin.so deep.so stops_at_start.so)

TEST_HEADER := $(BUILD)/tests/support/precompiled.h.gch
$(TEST_OBJECTS) $(TEST_HEADER): PART_FLAGS := -O0 -g0 $(FEW_COLLECTIONS) -U_FORTIFY_SOURCE -DREADSHIM_SOURCE='"$(CURDIR)"'
$(filter-out $(BUILD)/tests/fuzz/%,$(TEST_OBJECTS)): $(if $(PRECOMPILE),$(TEST_HEADER))
$(BUILD)/tests/tests: $(TEST_OBJECTS)
$(BUILD)/tests/unit-tests: $(UNIT_OBJECTS)
$(BUILD)/tests/tests $(BUILD)/tests/unit-tests: $(ANALYZER_OBJECTS) $(BUILD)/shim/base/bpf.o
	$(SAY) $(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ -lgtest_main -lgtest $(ANALYZER_LIBS)

$(PROGRAMS)/%: tests/programs/%.cpp
	$(BUILD_PROGRAM)
$(PROGRAMS)/early_and_late: tests/programs/early_and_late.cpp $(PROGRAMS)/libearly.so
	$(BUILD_PROGRAM) -L$(@D) -learly -Wl,-rpath,'$$ORIGIN'
$(PROGRAMS)/libearly.so: tests/programs/parts/early_library.cpp
	$(BUILD_PROGRAM) -shared -fPIC
$(PROGRAMS)/%_plugin.so: tests/programs/parts/plugin.cpp
	$(BUILD_PROGRAM) -shared -fPIC -DPLUGIN=$*_plugin
$(PROGRAMS)/deep.so: tests/programs/parts/deep_plugin.cpp
	$(BUILD_PROGRAM) -shared -fPIC
$(PROGRAMS)/stops_at_start.so: tests/programs/parts/stops_at_start.cpp
	$(BUILD_PROGRAM) -shared -fPIC
$(PROGRAMS)/static_program: tests/programs/shared_by_readers.cpp
	$(BUILD_PROGRAM) -static
$(PROGRAMS)/with_asan: tests/programs/file_grows.cpp
	$(BUILD_PROGRAM) -fsanitize=address
$(PROGRAMS)/program32: tests/programs/parts/bare.cpp
	$(BUILD_PROGRAM) -m32 -nostdlib -static -fno-pie -Wl,-e,start

# With GCC whatever CXX is, since its sanitizer libraries can be preloaded.
sanitized:
	@$(MAKE) BUILD=$(BUILD)/asan CXX=g++ CXXFLAGS='-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all' \
	  SHIM_LIBS='-lasan -lubsan -lc -lgcc' shim
	@$(MAKE) BUILD=$(BUILD)/tsan CXX=g++ CXXFLAGS='-O0 -g1 -fsanitize=thread -Wno-tsan' $(BUILD)/tsan/threads
$(BUILD)/threads: $(BUILD)/tests/programs/parts/threads_under_sanitizer.o $(filter-out $(BUILD)/shim/intercept/%,$(SHIM_OBJECTS))
	$(SAY) $(CXX) $(CXXFLAGS) -pthread -o $@ $^

FUZZ_SECONDS ?= 600
fuzz:
	@scripts/deps build fuzz
	@$(MAKE) BUILD=$(BUILD)/fuzz CXX=clang++ \
	  CXXFLAGS='-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' $(BUILD)/fuzz/fuzzer
	scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS)
$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/main.o $(BUILD)/tests/fuzz/targets.o $(ANALYZER_OBJECTS)
	$(SAY) $(CXX) $(CXXFLAGS) -fsanitize=fuzzer -o $@ $^ $(ANALYZER_LIBS)
