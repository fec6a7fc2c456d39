# Runs as PID 1 of new namespaces, and becomes systemd. $1 is the box's
# directory; the other arguments are more directories to keep writable.
set -eu
[ $$ = 1 ]
box=$1
mount -t tmpfs -o mode=755 run /run
mkdir -p /run/lock /run/dev/shm /run/dev/pts
mount -t tmpfs lock /run/lock
for device in null zero full random urandom; do cp -a /dev/$device /run/dev/; done
touch /run/dev/console
mount --rbind /run/dev /dev
mount --bind "$box/log" /dev/console
mount -t tmpfs shm /dev/shm
mount -t devpts -o newinstance devpts /dev/pts
umount -R /sys/fs/cgroup
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind -o ro /proc/sys /proc/sys
for dir in "$@"; do mount --bind "$dir" "$dir"; done
for dir in /etc/systemd/system /etc/default /var/lib; do mount --bind "$box$dir" $dir; done
mount -o remount,bind,ro /
ip link set lo up
# Without CAP_SYS_ADMIN it can undo none of that, and without CAP_SYS_BOOT or CAP_SYS_TIME it cannot touch the machine.
# smd needs CAP_SYS_NICE to read the timer slack of other processes.
exec env -i container=test SYSTEMD_UNIT_PATH="/etc/systemd/system:/run/systemd/system:$box/units" \
	SYSTEMD_GENERATOR_PATH="$box/empty" SYSTEMD_ENVIRONMENT_GENERATOR_PATH="$box/empty" \
	setpriv --bounding-set=-all,+kill,+setuid,+setgid,+setpcap,+chown,+dac_override,+fowner,+net_admin,+net_raw,+sys_nice \
	/lib/systemd/systemd --system --unit=multi-user.target --log-target=console --log-color=no --show-status=no
