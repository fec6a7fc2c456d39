# What a StarlingX controller needs besides smd. `make package-starlingx` sets the variables.
name: smd-starlingx
arch: all
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: ${MAINTAINER}
description: |-
  smd in the place of StarlingX's SM
  The units, pmon settings and DRBD handler by which StarlingX knows SM.
depends: [smd]
provides: [sm, sm-api]
conflicts: [sm, sm-api]
replaces: [sm, sm-api]
contents:
  - {src: configs/starlingx/sm.service, dst: /usr/lib/systemd/system/sm.service, file_info: {mode: 0644}}
  - {src: configs/starlingx/sm-api.service, dst: /usr/lib/systemd/system/sm-api.service, file_info: {mode: 0644}}
  - {src: configs/starlingx/smd.conf, dst: /usr/lib/systemd/system/smd.service.d/starlingx.conf, file_info: {mode: 0644}}
  # StarlingX's installer links /etc/pmon.d to these.
  - {src: configs/starlingx/pmon.d/sm.conf, dst: /usr/share/starlingx/pmon.d/sm.conf, file_info: {mode: 0644}}
  - {src: configs/starlingx/pmon.d/sm-api.conf, dst: /usr/share/starlingx/pmon.d/sm-api.conf, file_info: {mode: 0644}}
  - {src: configs/starlingx/smd_job.py, dst: /usr/lib/python3/dist-packages/smd_job.py, file_info: {mode: 0644}}
  # Puppet writes this path into each DRBD resource.
  - {src: /usr/bin/smd, dst: /usr/local/sbin/sm-notify, type: symlink}
scripts:
  postinstall: packaging/reload-units.sh
  preremove: packaging/before-remove-starlingx.sh
  postremove: packaging/reload-units.sh
