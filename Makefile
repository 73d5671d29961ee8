# `make help` lists the targets.
VERSION := 0.2.0

CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config
BUILD ?= build

# An optional library is used if pkg-config finds it. Set these to yes or no to decide yourself.
found = $(shell $(PKG_CONFIG) --exists $(1) && echo yes || echo no)
WITH_LIBCGROUP := $(call found,libcgroup)
WITH_PMIX := $(call found,pmix)
PMIX_INCLUDE = $(shell $(PKG_CONFIG) --variable=includedir pmix)

# $(call if_with,LIBRARY,TEXT) is TEXT if WITH_LIBRARY is yes.
if_with = $(if $(filter yes,$(WITH_$(1))),$(2),$(if $(filter no,$(WITH_$(1))),,\
	$(error WITH_$(1) must be yes or no, not '$(WITH_$(1))')))
FEATURES := $(call if_with,LIBCGROUP,-DHAVE_LIBCGROUP) \
	$(call if_with,PMIX,-DHAVE_PMIX $(addprefix -isystem ,$(PMIX_INCLUDE)))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-missing-field-initializers
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DDROVER_VERSION='"$(VERSION)"' -I. -I$(BUILD) $(FEATURES)
HARDENING := -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) $(HARDENING) -ffunction-sections -fdata-sections \
	$(CPPFLAGS) $(CFLAGS) $(VARIANT)
ALL_LDFLAGS = -pie -Wl,--gc-sections,--as-needed,-z,relro,-z,now $(CFLAGS) $(VARIANT) $(LDFLAGS)

# Each library is one more mapping in every shepherd, so that list stays short.
STEPD_LIBS := -lev -lz
CLI_LIBS := -ljansson
SLURMD_LIBS := $(STEPD_LIBS) $(CLI_LIBS) -lmunge -lcrypto -lyaml -lhwloc -lbpf -lsystemd \
	-lresolv -lpthread $(call if_with,LIBCGROUP,-lcgroup)

FOLDERS := cli slurmd stepd cgroup proto common
LEFT_OUT := %.bpf.c %.host.c $(if $(filter no,$(WITH_PMIX)),stepd/mpi/pmix_%)
SOURCES := $(filter-out $(LEFT_OUT),$(wildcard $(FOLDERS:=/*.c) $(FOLDERS:=/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
PROGRAMS := $(addprefix $(BUILD)/bin/,drover-slurmd drover-stepd drover-host drover)

.PHONY: all clean help FORCE
.DELETE_ON_ERROR:

all: $(PROGRAMS) ## build the programs into build/bin

# Rewritten only when it changes, so that a library that comes or goes rebuilds everything.
$(BUILD)/features: FORCE
	@mkdir -p $(@D)
	@echo '$(FEATURES)' | cmp -s - $@ || { echo '$(FEATURES)' >$@; \
		echo 'Building with PMIx: $(WITH_PMIX); with libcgroup: $(WITH_LIBCGROUP)'; }

$(BUILD)/%.o: %.c Makefile $(BUILD)/features
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# An archive, so that each program takes only the objects that it calls.
$(BUILD)/libdrover.a: $(filter-out %/main.o $(BUILD)/stepd/host/%,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

link = mkdir -p $(@D) && $(CC) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/bin/drover-slurmd: $(BUILD)/slurmd/main.o $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS)
$(BUILD)/bin/drover-stepd: $(BUILD)/stepd/main.o $(BUILD)/libdrover.a
	$(link) $(STEPD_LIBS)
# Plugins call into all of its own objects.
$(BUILD)/bin/drover-host: $(filter $(BUILD)/stepd/host/%,$(OBJECTS)) $(BUILD)/libdrover.a
	$(link) -Wl,--dynamic-list=stepd/host/exports.list $(STEPD_LIBS) -ljansson
$(BUILD)/bin/drover: $(BUILD)/cli/main.o $(BUILD)/libdrover.a
	$(link) $(CLI_LIBS)

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

include cgroup/witness.mk stepd/confine/filter.mk
include packaging/install.mk packaging/packages.mk tests/tests.mk tests/platforms.mk
-include $(OBJECTS:.o=.d)
