# An smd cluster: two controllers and a witness keep a database and its API on
# one floating address. The same file goes on every node, as /etc/smd/smd.yaml.
# Check it with: smd validate FILE
#
# Only cluster, nodes, and each group's and service's name and driver are
# required. A value that is marked "default" can be left out.
cluster: edge

# default: a 2s lease. fast: 250ms, for quiet machines on one switch. wan: 10s.
timing: default

nodes:
  # The first controller is the first active.
  - name: controller-0
    address: "10.0.0.10:7420"
    vars: {interface: eth0}            # ${node.interface} below
    watchdog: {device: /dev/watchdog, timeout: 10s}
  - name: controller-1
    address: "10.0.0.11:7420"
    vars: {interface: ens192}
    watchdog: {device: /dev/watchdog, timeout: 10s}
    # A fence agent lets the other nodes power this one off.
    # fence:
    #   agent: fence_ipmilan
    #   params: {ip: 10.0.1.11, username: admin, lanplus: 1}
    #   param_files: {password: /etc/smd/bmc-password}
  # A witness only votes. Without a third voter, no failure is tolerated.
  - name: witness
    address: "10.0.0.12:7420"
    witness: true

# A domain is the active-standby groups that move together.
domains:
  - name: controller                   # default
    swact: {budget: 3, window: 1h}     # default; bounds the swacts that failing services cause
    # Move away from a controller that clients cannot reach, unless the other is no better.
    checks:
      - link: ${node.interface}
      - gateway: 10.0.0.1
    # OCF and LSB services need a watchdog or a fence agent on every controller.
    # With neither, smd can only assume that a lost node has stopped them:
    # assume_stopped_after: 90s

groups:
  - name: controller-services
    mode: active-standby               # default
    domain: controller                 # default
    services:
      - name: management-ip
        ip:
          address: 10.0.0.2/24
          interface: ${node.interface}

      - name: pg-fs
        ocf:
          agent: heartbeat:Filesystem
          params: {device: /dev/mapper/shared, directory: /srv/pg, fstype: ext4}
        stop_timeout: 1m

      - name: postgres
        systemd: {unit: postgresql@15-main.service}
        needs: [pg-fs]                 # starts after it, stops before it, and stops while it is down
        health:
          - exec: [/usr/bin/pg_isready, --quiet]

      - name: api
        exec:
          command: [/usr/local/bin/api, --foreground]
          user: www-data
          env: {LOG: info}
        needs: [postgres]
        after: [management-ip]         # order alone
        impact: critical               # default; a major or minor service never causes a swact
        start_timeout: 30s             # default
        stop_timeout: 20s              # default
        health:
          - http: http://127.0.0.1:8080/healthz
            interval: 2s               # default
            timeout: 1s                # default
            failures: 3                # default
        restart:
          budget: 3                    # default; the fourth failure spends it
          stable_after: 2m             # default; this much unbroken health refills it
          backoff: 100ms               # default
          retry: 1m                    # default; the first pause once it is spent

  # An all-active group runs on every controller.
  - name: web-services
    mode: all-active
    services:
      - name: lighttpd
        systemd: {unit: lighttpd.service}
        impact: minor
        health:
          - tcp: 127.0.0.1:80
