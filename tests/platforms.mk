# Builds as other distributions do, and for aarch64; docs/maintainer/platforms.md describes them.
KITS = $(ROOTS)/drover-platforms
PLATFORMS := el9 el10 oldest newest bare aarch64 pmix-3.2 pmix-6
EMULATED_TESTS = $(patsubst $(BUILD)/tests/unit/%,$(BUILD)/emulated/%,$(UNIT_TESTS))

.PHONY: check-platforms build-unit run-emulated $(PLATFORMS:%=platform-%)

check-platforms: ## as root: build for EL9, EL10 and aarch64, and try other PMIx; PARTS=el9 picks
	@scripts/install-deps platforms
	+@set -e; for part in $(or $(PARTS),$(PLATFORMS)); do \
		echo "== $$part"; $(SUBMAKE) --silent platform-$$part; done

# $(call kits,NAME...) gets each into $(KITS)/NAME, unless it is there.
kits = tests/platforms/kit $(KITS) $(1)
build_for = $(SUBMAKE) BUILD=$(BUILD)/platforms/$(1) VARIANT=-Werror
# $(call compiler,KIT)
compiler = CC=$(KITS)/$(1)/bin/x86_64-conda-linux-gnu-gcc \
	CLANG='$(CLANG) --sysroot $(KITS)/$(1)/x86_64-conda-linux-gnu/sysroot'
# $(call libraries,KIT,ARCHITECTURE) Those of a later Debian need a later glibc for themselves.
library_path = $(KITS)/$(1)/usr/lib/$(2)-linux-gnu:$(KITS)/$(1)/lib/$(2)-linux-gnu
libraries = CPPFLAGS='-isystem $(KITS)/$(1)/usr/include \
		-isystem $(KITS)/$(1)/usr/include/$(2)-linux-gnu' \
	LDFLAGS='-L$(KITS)/$(1)/usr/lib/$(2)-linux-gnu -Wl,--allow-shlib-undefined \
		-Wl,--disable-new-dtags,-rpath,$(call library_path,$(1),$(2))'
# $(call pmix,FOLDER)
pmix = WITH_PMIX=yes PMIX_INCLUDE=$(KITS)/$(1)/include
# $(call mpi_cases,PLATFORM,LIBPMIX,CASES)
mpi_cases = set -f; DROVER_TEST_PMIX=$(2) tests/run --build $(BUILD)/platforms/$(1) $(3)

# The flags of Enterprise Linux's RPM macros that change the code or the warnings.
EL9_FLAGS := -O2 -flto=auto -ffat-lto-objects -fexceptions -fcf-protection
EL10_FLAGS := $(EL9_FLAGS) -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3
BUILD_FOR_EL9 = $(call build_for,el9) $(call compiler,gcc-11) CFLAGS='$(EL9_FLAGS)' \
	$(call libraries,bookworm,x86_64) $(call pmix,pmix-3.2) WITH_LIBCGROUP=no

platform-el9:
	$(call kits,gcc-11 bookworm pmix-3.2)
	+$(BUILD_FOR_EL9) UNIT_TRAITS=no-libcgroup all run-unit

platform-el10:
	$(call kits,gcc-14 trixie)
	+$(call build_for,el10) $(call compiler,gcc-14) CFLAGS='$(EL10_FLAGS)' \
		$(call libraries,trixie,x86_64) $(call pmix,trixie/usr/lib/x86_64-linux-gnu/pmix2) \
		WITH_LIBCGROUP=no all build-unit

platform-oldest:
	$(call kits,gcc-11 bullseye pmix-3.2)
	+$(call build_for,oldest) $(call compiler,gcc-11) $(call libraries,bullseye,x86_64) \
		$(call pmix,pmix-3.2) WITH_LIBCGROUP=no all build-unit

platform-newest:
	$(call kits,gcc-15 forky)
	+$(call build_for,newest) $(call compiler,gcc-15) $(call libraries,forky,x86_64) \
		$(call pmix,forky/usr/lib/x86_64-linux-gnu/pmix2) WITH_LIBCGROUP=yes all

platform-bare:
	+$(call build_for,bare) WITH_PMIX=no WITH_LIBCGROUP=no ONLY=conf_values all run-unit
	$(call mpi_cases,bare,none,mpi.a_build_without_pmix_says_so)

platform-aarch64:
	$(call kits,arm64)
	+QEMU_LD_PREFIX=/usr/aarch64-linux-gnu $(call build_for,aarch64) CC=aarch64-linux-gnu-gcc \
		$(call libraries,arm64,aarch64) $(call pmix,arm64/usr/lib/aarch64-linux-gnu/pmix2) \
		WITH_LIBCGROUP=yes all run-emulated

# As on an EL9 node, with the distribution's PMIx or with the site's own.
platform-pmix-3.2 platform-pmix-6: platform-%:
	$(call kits,gcc-11 bookworm pmix-3.2 $*)
	+$(BUILD_FOR_EL9) all
	$(call mpi_cases,el9,$(KITS)/$*/lib/libpmix.so.2,'mpi.*pmix*' 'mpi.open_mpi*')

build-unit: $(UNIT_TESTS)

# A script for each, so that the machine needs no binfmt_misc.
$(EMULATED_TESTS): $(BUILD)/emulated/%: $(BUILD)/tests/unit/%
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec timeout 600 %s %s\n' '$(EMULATOR)' $< >$@
	chmod +x $@

# qemu-user has no bpf, clone3 or subreaper. The tests that need them skip without CAP_SYS_ADMIN.
run-emulated: $(EMULATED_TESTS)
	DROVER_TEST_TRAITS=qemu-user setpriv --bounding-set -sys_admin --inh-caps -sys_admin \
		tests/run-unit $^
