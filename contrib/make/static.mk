# Programs that need no libraries.

.PHONY: static

static: $(STATIC_PROGRAMS) ## link programs that need no libraries into build/static/bin

# The library, with the module that would load libdw built to link it instead.
$(BUILD)/static/cfi.o: libcommon/native/cfi.c $(call objects,libcommon/native/cfi.c)
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) -DLIBDW_IS_LINKED -c -o $@ $<

$(BUILD)/static/libpipespy.a: $(LIBRARY) $(BUILD)/static/cfi.o
	cp $< $@
	$(AR) rs $@ $(BUILD)/static/cfi.o

# pkg-config would add decompressors for libdw, which the part that we use does not need.
$(BUILD)/static/bin/%: LIBS = $(if $(WITH_LIBDW),-ldw) \
	$(shell $(PKG_CONFIG) --static --libs $(call needed_by,$(@F)) $(PACKAGES)) -lm
$(BUILD)/static/bin/%: $$(call objects,$$(call sources,cmd/$$*.c cmd/$$*/*.c) $(STATIC_SOURCES)) \
		$(BUILD)/static/libpipespy.a
	@mkdir -p $(@D)
	$(LINK) -static-pie
