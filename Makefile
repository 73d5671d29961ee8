# `make help` lists the targets.
VERSION := 0.1.0

CFLAGS ?= -O2 -g
CLANG ?= clang
BUILD ?= build

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-missing-field-initializers
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DDROVER_VERSION='"$(VERSION)"' -I. -I$(BUILD) \
	$(addprefix -isystem ,$(shell pkg-config --variable=includedir pmix))
HARDENING := -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) $(HARDENING) -ffunction-sections -fdata-sections \
	$(CPPFLAGS) $(CFLAGS) $(VARIANT)
ALL_LDFLAGS = -pie -Wl,--gc-sections,--as-needed,-z,relro,-z,now $(CFLAGS) $(VARIANT) $(LDFLAGS)

# Each library is one more mapping in every shepherd, so that list stays short.
STEPD_LIBS := -lev -lz
CLI_LIBS := -ljansson
SLURMD_LIBS := $(STEPD_LIBS) $(CLI_LIBS) -lmunge -lhwloc -lbpf -lsystemd -lpthread

FOLDERS := cli slurmd stepd cgroup proto common
SOURCES := $(filter-out %.bpf.c %.host.c,$(wildcard $(FOLDERS:=/*.c) $(FOLDERS:=/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
PROGRAMS := $(addprefix $(BUILD)/bin/,drover-slurmd drover-stepd drover)

.PHONY: all clean help
.DELETE_ON_ERROR:

all: $(PROGRAMS) ## build the three programs into build/bin

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# An archive, so that each program takes only the objects that it calls.
$(BUILD)/libdrover.a: $(filter-out %/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

link = mkdir -p $(@D) && $(CC) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/bin/drover-slurmd: $(BUILD)/slurmd/main.o $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS)
$(BUILD)/bin/drover-stepd: $(BUILD)/stepd/main.o $(BUILD)/libdrover.a
	$(link) $(STEPD_LIBS)
$(BUILD)/bin/drover: $(BUILD)/cli/main.o $(BUILD)/libdrover.a
	$(link) $(CLI_LIBS)

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

include cgroup/witness.mk stepd/confine/filter.mk
include packaging/install.mk packaging/packages.mk tests/tests.mk
-include $(OBJECTS:.o=.d)
