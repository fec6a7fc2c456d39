#!/bin/sh
# A removal hands the services over first. An upgrade leaves them running.
# dpkg says "remove", and rpm counts the versions that will be left.
case "$1" in
remove | 0)
	if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
		systemctl disable --now smd-guard.service smd.service || true
	fi
	# These keep the units that smd ran from starting without it.
	for dir in "${DPKG_ROOT:-}/etc" "${DPKG_ROOT:-}/run"; do
		rm -f "$dir"/systemd/system/*.d/zz-smd*.conf "$dir"/systemd/system/*.d/50-smd.conf
	done
	;;
esac
