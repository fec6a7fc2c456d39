# The .deb and the .rpm. `make package` sets the variables, and fills ROOT.
name: smd
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: ${MAINTAINER}
description: |-
  High-availability service manager
  smd keeps services running on exactly one of several controllers, moves them
  when that helps, and refuses to move them when it does not.
suggests: [resource-agents, fence-agents]
# StarlingX's own sm-dump and its siblings.
conflicts: [sm-tools]
# Before systemd 244 there is no RestartKillSignal=, so a restart of smd would stop the services.
deb:
  breaks: ["systemd (<< 244)"]
overrides:
  rpm:
    conflicts: [sm-tools, "systemd < 244"]
contents:
  - {src: "${ROOT}/usr", dst: /usr, type: tree, expand: true}
  # The config is the operator's alone: no package holds it, so none can replace it.
  - {dst: /etc/smd, type: dir, file_info: {mode: 0755}}
scripts:
  postinstall: packaging/reload-units.sh
  preremove: packaging/before-remove.sh
  postremove: packaging/reload-units.sh
