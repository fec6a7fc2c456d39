# Patch the controllers one at a time: the standbys first and the active last,
# so that the services move once.
#
# /usr/local/sbin/site-patch stands for your own tool. `install` applies the
# patch, and `remove` takes it out again, and must succeed if it is not there.
name: patch-controllers
alarms: strict
stages:
  - name: check
    steps:
      - {name: healthy, healthy: true, timeout: 1m}

  - name: patch
    nodes: controllers
    steps:
      # A lock waits for running jobs, and moves the services off an active node.
      - {name: lock, lock: true, timeout: 30m}
      - name: install
        run: [/usr/local/sbin/site-patch, install]
        timeout: 20m
        undo:
          # The old software runs only after another reboot.
          reboot: [/bin/sh, -c, "/usr/local/sbin/site-patch remove && systemctl reboot"]
          timeout: 30m
      - {name: reboot, reboot: true, timeout: 15m}
      - {name: unlock, unlock: true}
      - {name: healthy, healthy: {for: 30s}, timeout: 15m}
