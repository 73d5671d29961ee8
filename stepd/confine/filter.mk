# The seccomp filter is compiled by libseccomp at build time.
$(BUILD)/stepd/confine/filter: stepd/confine/filter.host.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $< -lseccomp

$(BUILD)/stepd/confine/filter.inc: $(BUILD)/stepd/confine/filter
	$< >$@

$(BUILD)/stepd/confine/confine.o: $(BUILD)/stepd/confine/filter.inc
