# The tarball, the RPMs and the Debian package; docs/admin/install.md describes them.
RELEASE_NAME := drover-$(VERSION)
TARBALL := $(BUILD)/$(RELEASE_NAME).tar.gz
RPM_TOP = $(abspath $(BUILD))/rpm
DEB_TOP = $(BUILD)/deb

# Debian's rpm knows of no installed package, and lacks some of Fedora's macros.
RPM_ON_DEBIAN = $(if $(wildcard /etc/debian_version),--nodeps --load packaging/debian-host.macros)
LIST_FILES = $(if $(wildcard .git),git ls-files -z,\
	find . -path ./build -prune -o -name __pycache__ -prune -o ! -type d -printf '%P\0')

.PHONY: dist rpm deb check-package

dist: ## pack the sources into build/drover-VERSION.tar.gz
	@mkdir -p $(BUILD)
	$(LIST_FILES) >$(BUILD)/dist-files
	tar --create --gzip --file $(TARBALL) --owner 0 --group 0 --mode go=u,go-w \
		--transform 's|^|$(RELEASE_NAME)/|S' --null --files-from $(BUILD)/dist-files

# Without MAKEFLAGS, so that this make's variables do not reach the package's own build.
rpm: dist ## build the source and binary RPMs into build/rpm; RPMFLAGS=--nocheck skips the tests
	@scripts/install-deps rpm
	env -u MAKEFLAGS -u BUILD rpmbuild -ta $(RPM_ON_DEBIAN) --define '_topdir $(RPM_TOP)' \
		$(RPMFLAGS) $(TARBALL)

deb: dist ## build a Debian package into build/deb; DEB_BUILD_OPTIONS=nocheck skips the tests
	@scripts/install-deps deb
	rm -rf $(DEB_TOP)
	mkdir $(DEB_TOP)
	tar --extract --file $(TARBALL) --directory $(DEB_TOP)
	cd $(DEB_TOP)/$(RELEASE_NAME) && cp -r packaging/debian . && \
		env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign

LAST_RELEASE := 725ece7

$(BUILD)/released/$(LAST_RELEASE):
	rm -rf $(@D)
	mkdir -p $(@D)
	git archive $(LAST_RELEASE) | tar --extract --directory $(@D)
	env -u MAKEFLAGS -u BUILD make -C $(@D) rpm RPMFLAGS=--nocheck
	touch $@

# The second build is release 1.1, to upgrade to.
check-package: ## as root: build the packages, then install, upgrade and erase them
	@scripts/install-deps package
	+@$(SUBMAKE) all
	+@$(SUBMAKE) rpm
	+@$(SUBMAKE) rpm RPM_TOP=$(RPM_TOP)-next RPMFLAGS="--nocheck --define 'dist .1'"
	+@$(SUBMAKE) deb $(BUILD)/released/$(LAST_RELEASE)
	rpmlint --strict --config packaging/rpmlint.toml $(RPM_TOP)/SRPMS $(RPM_TOP)/RPMS/*/*.rpm
	set -f; DROVER_TEST_PACKAGES=$(abspath $(BUILD)) \
		tests/run --build $(BUILD) --only package $(CASES)
