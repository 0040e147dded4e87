# The same firmware without CMake:
#   make PREHEAT=<the command> XNNPACK_DIR=... PTHREADPOOL_DIR=... FLATBUFFERS_DIR=... XXHASH_DIR=...
PREHEAT = preheat
PREHEAT_DIR = ../..
BUILD = build

CC = arm-none-eabi-gcc
CXX = arm-none-eabi-g++
CFLAGS = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard
CXXFLAGS = $(CFLAGS)

PREHEAT_GENERATED_DIR = $(BUILD)/generated
PREHEAT_BUILD_DIR = $(BUILD)
.DEFAULT_GOAL = $(BUILD)/classify.elf

$(BUILD)/generated/digits.mk: $(PREHEAT_DIR)/examples/digits/model.pte
	$(PREHEAT) embed $< --target cortex-m4 --no-updates --name digits -o $(@D)
	@touch $@

include $(BUILD)/generated/digits.mk
include $(PREHEAT_DIR)/platforms/baremetal/preheat.mk

$(BUILD)/classify.elf: classify.c picture.c board/startup.c board/semihosting.c $(PREHEAT_OBJECTS)
	$(CC) $(CFLAGS) -Os -Iboard $(PREHEAT_PUBLIC_INCLUDES) $^ -lm -o $@ \
	  -nostartfiles --specs=nano.specs -Lboard -Tmps2.ld -Wl,--gc-sections
