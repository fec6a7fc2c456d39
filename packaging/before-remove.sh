#!/bin/sh
# A removal hands the services over first. An upgrade leaves them running.
# dpkg says "remove", and rpm counts the versions that will be left.
case "$1" in
remove | 0)
	if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
		systemctl disable --now smd-guard.service smd.service || true
	fi
	# These keep the units that smd ran from starting without it.
	rm -f "${DPKG_ROOT:-}"/etc/systemd/system/*.d/50-smd*.conf "${DPKG_ROOT:-}"/run/systemd/system/*.d/50-smd*.conf \
		"${DPKG_ROOT:-}"/run/systemd/system/*.d/zz-smd*.conf
	;;
esac
