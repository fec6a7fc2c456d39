# `make install` and `make package`. A package holds what an install to /usr gives.
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
ARCH ?= $(shell go env GOARCH)
NFPM ?= $(or $(shell command -v nfpm),go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0)
MAINTAINER ?= smd maintainers
DIST ?= dist
# SMD runs here, to write the man page and the completions. BINARY is what gets installed.
SMD ?= bin/smd
BINARY ?= $(SMD)

SM_TOOLS := sm-dump sm-query sm-restart sm-restart-safe sm-manage sm-unmanage sm-provision sm-deprovision sm-configure sm-notify
# A package's version starts with a digit and has no dash. Before the first tag, commits are counted.
PACKAGE_VERSION ?= $(shell echo '$(VERSION)' | sed -E 's/^v//; s/-(rc|alpha|beta)/~\1/; s/-/+/g; \
	/^[0-9]+\./! s/^/0.0.0+'"$$(git rev-list --count HEAD 2>/dev/null || echo 0)"'./')

root = $(DESTDIR)$(PREFIX)
# generate writes a command's output to a file that everyone may read.
generate = install -d '$(dir $(2))' && $(1) > '$(2)' && chmod 644 '$(2)'

.PHONY: install package package-starlingx

# By its sources' dates, so that `make build && sudo make install` needs no Go under sudo.
bin/smd: go.mod go.sum $(shell find cmd internal -type f)
	$(MAKE) build

install: $(SMD) ## Install under PREFIX (/usr/local) and DESTDIR; it starts nothing and writes no config
	install -D -m 755 '$(BINARY)' '$(root)/bin/smd'
	for tool in $(SM_TOOLS); do ln -sf smd "$(root)/bin/$$tool"; done
	install -d '$(DESTDIR)$(UNITDIR)'
	test -d '$(DESTDIR)$(SYSCONFDIR)/smd' || install -d '$(DESTDIR)$(SYSCONFDIR)/smd'
	for unit in configs/systemd/*.service; do \
		sed 's|/usr/bin/smd|$(PREFIX)/bin/smd|g' "$$unit" > "$(DESTDIR)$(UNITDIR)/$${unit##*/}" && \
		chmod 644 "$(DESTDIR)$(UNITDIR)/$${unit##*/}" || exit; \
	done
	$(call generate,'$(SMD)' man,$(root)/share/man/man1/smd.1)
	gzip -9nf '$(root)/share/man/man1/smd.1'
	for tool in $(SM_TOOLS); do ln -sf smd.1.gz "$(root)/share/man/man1/$$tool.1.gz"; done
	$(call generate,'$(SMD)' completion bash,$(root)/share/bash-completion/completions/smd)
	$(call generate,'$(SMD)' completion zsh,$(root)/share/zsh/site-functions/_smd)
	$(call generate,'$(SMD)' completion fish,$(root)/share/fish/vendor_completions.d/smd.fish)
	install -D -m 644 configs/example.yaml '$(root)/share/smd/example.yaml'
	install -D -m 755 configs/postgresql/smd-postgresql '$(root)/share/smd/postgresql/smd-postgresql'
	$(call generate,sed 's|/usr/share/smd|$(PREFIX)/share/smd|g' configs/postgresql/smd.yaml,$(root)/share/smd/postgresql/smd.yaml)
	install -D -m 755 -t '$(root)/share/smd/drbd' configs/drbd/fence-peer configs/drbd/unfence-peer
	install -D -m 755 -t '$(root)/share/smd/hooks' configs/hooks/webhook configs/hooks/mail
	install -D -m 755 configs/redis/smd-redis '$(root)/share/smd/redis/smd-redis'
	$(call generate,sed 's|/usr/share/smd|$(PREFIX)/share/smd|g' configs/redis/smd.yaml,$(root)/share/smd/redis/smd.yaml)
	for file in $$(find docs configs -type f) $(wildcard *.md LICENSE); do \
		install -D -m 644 "$$file" "$(root)/share/doc/smd/$$file" || exit; \
	done

package: $(SMD) ## Build a .deb and an .rpm in dist/; ARCH=arm64 builds for another machine
	rm -rf '$(DIST)/root'
	GOARCH=$(ARCH) go build -ldflags '$(LDFLAGS)' -o '$(DIST)/smd-$(ARCH)' ./cmd/smd
	umask 022 && $(MAKE) install DESTDIR='$(DIST)/root' PREFIX=/usr BINARY='$(DIST)/smd-$(ARCH)'
	for format in deb rpm; do \
		ROOT='$(DIST)/root' ARCH=$(ARCH) PACKAGE_VERSION='$(PACKAGE_VERSION)' MAINTAINER='$(MAINTAINER)' \
			$(NFPM) package --config packaging/nfpm.yaml --packager $$format --target '$(DIST)/' || exit; \
	done
	rm -rf '$(DIST)/root' '$(DIST)/smd-$(ARCH)'

package-starlingx: ## Build the .deb that a StarlingX controller needs besides smd's
	install -d '$(DIST)'
	PACKAGE_VERSION='$(PACKAGE_VERSION)' MAINTAINER='$(MAINTAINER)' \
		$(NFPM) package --config packaging/nfpm-starlingx.yaml --packager deb --target '$(DIST)/'
