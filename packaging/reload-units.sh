#!/bin/sh
# Nothing is started or restarted: when a controller changes is the operator's choice.
if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
