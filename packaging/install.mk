# `make install`, which writes only beneath DESTDIR and PREFIX unless a folder below is overridden.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSCONFDIR ?= $(PREFIX)/etc
OPTIONS_FILE ?= $(SYSCONFDIR)/default/drover

PAGES := $(notdir $(wildcard man/*.[1-8]))
page_path = '$(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)'
UNIT = '$(DESTDIR)$(UNITDIR)/drover.service'
COMPLETION = '$(DESTDIR)$(DATADIR)/bash-completion/completions/drover'
OPTIONS = '$(DESTDIR)$(OPTIONS_FILE)'
LOGROTATE = '$(DESTDIR)$(SYSCONFDIR)/logrotate.d/drover'
INSTALL_DATA := install -D -m 644

.PHONY: install uninstall

# The programs find each other beside themselves, so they share one folder.
install: all ## install under DESTDIR and PREFIX; settings that exist are kept
	install -D -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS)
	$(foreach page,$(PAGES),$(INSTALL_DATA) man/$(page) $(call page_path,$(page)) &&) :
	$(INSTALL_DATA) packaging/drover.bash $(COMPLETION)
	$(INSTALL_DATA) packaging/drover.service.in $(UNIT)
	sed -i 's|@BINDIR@|$(BINDIR)|; s|@OPTIONS_FILE@|$(OPTIONS_FILE)|' $(UNIT)
	test -e $(OPTIONS) || $(INSTALL_DATA) packaging/drover.options $(OPTIONS)
	test -e $(LOGROTATE) || $(INSTALL_DATA) packaging/drover.logrotate $(LOGROTATE)

uninstall: ## remove what install put there, but for settings that were edited
	rm -f $(foreach program,$(notdir $(PROGRAMS)),'$(DESTDIR)$(BINDIR)/$(program)')
	rm -f $(foreach page,$(PAGES),$(call page_path,$(page))) $(COMPLETION) $(UNIT)
	! cmp -s packaging/drover.options $(OPTIONS) || rm $(OPTIONS)
	! cmp -s packaging/drover.logrotate $(LOGROTATE) || rm $(LOGROTATE)
