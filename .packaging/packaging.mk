# make install     puts rocefab under PREFIX, itself under DESTDIR if that is set
# make uninstall   takes it away again
# make deb         a Debian package, in the build folder

PREFIX ?= /usr/local

.PHONY: install uninstall deb

# Through the environment, so that the shell makes nothing of a space or a quote in it.
install uninstall: export DESTINATION = $(DESTDIR)$(PREFIX)

install: all
	@.packaging/install.sh install "$$DESTINATION" $(BUILD)

uninstall:
	@.packaging/install.sh uninstall "$$DESTINATION"

deb:
	@tests/setup.sh deb
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@.packaging/deb.sh $(BUILD)
