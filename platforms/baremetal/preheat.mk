# Compiles Preheat and its models for firmware with GNU make. See examples/firmware/Makefile.
#
# Before this file, include the NAME.mk that `preheat embed` wrote for each model, and set:
#   CC, CXX, CFLAGS, CXXFLAGS                                   your compilers, and the flags that choose the core
#   PREHEAT_DIR                                                 Preheat's checkout
#   XNNPACK_DIR, PTHREADPOOL_DIR, FLATBUFFERS_DIR, XXHASH_DIR   the sources that cmake/pins.cmake names
#   PREHEAT_GENERATED_DIR, PREHEAT_BUILD_DIR                    where `preheat embed` wrote, and where objects go
# Then compile your own files with PREHEAT_PUBLIC_INCLUDES, and link PREHEAT_OBJECTS with -lm and -Wl,--gc-sections.

# runtime.cmake reads these lines too. XNNPACK's files also get -O2.
PREHEAT_FLAGS += -Os -ffp-contract=off -fno-math-errno -ffunction-sections -fdata-sections -Wno-psabi -DNDEBUG
PREHEAT_FLAGS += -DXNN_LOG_LEVEL=0 -DXXH_INLINE_ALL -DXXH_SIZE_OPT=2
PREHEAT_CXX_FLAGS += -std=c++17 -fno-exceptions -fno-rtti
# These flags are for *_loops.cc, whose assembly needs nearly every register. Early scheduling can leave it too few.
PREHEAT_LOOP_FLAGS += -O2 -fomit-frame-pointer -fno-schedule-insns -fno-lto -Wno-ignored-optimization-argument

PREHEAT_PUBLIC_INCLUDES = -I$(PREHEAT_DIR)/platforms/baremetal/include -I$(PREHEAT_DIR)/api/include \
  -I$(PREHEAT_GENERATED_DIR)
PREHEAT_OBJECTS = $(PREHEAT_MODELS:%=$(PREHEAT_BUILD_DIR)/models/%.cc.o) \
  $(patsubst %,$(PREHEAT_BUILD_DIR)/preheat/%.o,$(sort $(PREHEAT_SOURCES))) \
  $(patsubst %,$(PREHEAT_BUILD_DIR)/xnnpack/%.o,$(sort $(PREHEAT_XNNPACK_SOURCES)))

preheat_comma = ,
preheat_space = $() $()
preheat_flags = $(PREHEAT_FLAGS) $(PREHEAT_PUBLIC_INCLUDES) -I$(PREHEAT_DIR) \
  $(addprefix -isystem ,$(FLATBUFFERS_DIR)/include $(XXHASH_DIR) $(XNNPACK_DIR)/include $(XNNPACK_DIR)/src \
    $(PTHREADPOOL_DIR)/include) \
  $(foreach list,PREHEAT_DTYPES PREHEAT_PARTS,-D$(list)=$(subst $(preheat_space),$(preheat_comma),$(sort $($(list))))) \
  -MMD -c $< -o $@

$(PREHEAT_BUILD_DIR)/models/%.cc.o: $(PREHEAT_GENERATED_DIR)/%.cc
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(PREHEAT_CXX_FLAGS) $(preheat_flags)

$(PREHEAT_BUILD_DIR)/preheat/%.cc.o: $(PREHEAT_DIR)/%.cc
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(PREHEAT_CXX_FLAGS) $(preheat_flags) $(if $(filter %_loops.cc,$<),$(PREHEAT_LOOP_FLAGS))

$(PREHEAT_BUILD_DIR)/xnnpack/%.c.o: $(XNNPACK_DIR)/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(preheat_flags) -O2

# Every object depends on the models' lists of dtypes and parts, since those change how each file is compiled.
$(PREHEAT_OBJECTS): $(PREHEAT_MODELS:%=$(PREHEAT_GENERATED_DIR)/%.mk)
-include $(PREHEAT_OBJECTS:.o=.d)
