#!/bin/sh
# smd and its services keep running.
if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
	systemctl disable --now sm-api.service sm.service || true
fi
