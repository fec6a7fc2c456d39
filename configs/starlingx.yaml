# The groups and dependencies of a StarlingX controller, with a stand-in process
# for each service. It runs on one machine, without root:
#
#   smd dev --config configs/starlingx.yaml
#
# To make vim crash wherever it runs, and then to mend it:
#
#   touch /tmp/smd-vim-crash      # or /tmp/smd-vim-crash.controller-0 for one node
#   smd why vim-api
#   rm /tmp/smd-vim-crash
#
# For the real services and agents of a site, use: smd import sm-db FILE
cluster: starlingx
nodes:
  - {name: controller-0, address: "127.0.0.1:7420"}
  - {name: controller-1, address: "127.0.0.1:7421"}
  - {name: witness, address: "127.0.0.1:7422", witness: true}
x-vim: &vim
  env: {VIM_CRASH_FILE: /tmp/smd-vim-crash}
  command:
    - /bin/sh
    - -c
    - |
      echo "vim is running on $SMD_NODE in epoch $SMD_EPOCH"
      while sleep 0.2; do
        if [ -e "$VIM_CRASH_FILE" ] || [ -e "$VIM_CRASH_FILE.$SMD_NODE" ]; then
          echo "Traceback (most recent call last):"
          echo '  File "nfv_vim/strategy/_strategy_steps.py", in _get_kube_upgrade_callback'
          echo "AttributeError: 'NoneType' object has no attribute 'state'"
          exit 200
        fi >&2
      done
groups:
  - name: directory-services
    mode: all-active
    services:
      - name: open-ldap
        exec: {command: [sleep, infinity]}
  - name: web-services
    mode: all-active
    services:
      - name: lighttpd
        exec: {command: [sleep, infinity]}
      - name: horizon
        exec: {command: [sleep, infinity]}
        needs: [lighttpd]
  - name: oam-services
    services:
      - name: oam-ip
        exec: {command: [sleep, infinity]}
        after: [management-ip]
      - name: haproxy
        exec: {command: [sleep, infinity]}
        needs: [oam-ip, dnsmasq]
  - name: controller-services
    services:
      - name: management-ip
        exec: {command: [sleep, infinity]}
        after: [open-ldap]
      - name: drbd-pg
        exec: {command: [sleep, infinity]}
        needs: [management-ip]
      - name: drbd-rabbit
        exec: {command: [sleep, infinity]}
        needs: [management-ip]
      - name: drbd-platform
        exec: {command: [sleep, infinity]}
        needs: [management-ip]
      - name: drbd-etcd
        exec: {command: [sleep, infinity]}
        needs: [management-ip]
      - name: pg-fs
        exec: {command: [sleep, infinity]}
        needs: [drbd-pg]
      - name: rabbit-fs
        exec: {command: [sleep, infinity]}
        needs: [drbd-rabbit]
      - name: platform-fs
        exec: {command: [sleep, infinity]}
        needs: [drbd-platform]
      - name: etcd-fs
        exec: {command: [sleep, infinity]}
        needs: [drbd-etcd]
      - name: postgres
        exec: {command: [sleep, infinity]}
        needs: [pg-fs]
      - name: rabbit
        exec: {command: [sleep, infinity]}
        needs: [rabbit-fs]
      - name: etcd
        exec: {command: [sleep, infinity]}
        needs: [etcd-fs]
      - name: platform-export-fs
        exec: {command: [sleep, infinity]}
        needs: [platform-fs]
      - name: dnsmasq
        exec: {command: [sleep, infinity]}
        needs: [platform-fs]
      - name: fm-mgr
        exec: {command: [sleep, infinity]}
        needs: [postgres]
      - name: sysinv-conductor
        exec: {command: [sleep, infinity]}
        needs: [postgres]
      - name: sysinv-inv
        exec: {command: [sleep, infinity]}
        needs: [sysinv-conductor, dnsmasq]
      - name: mtc-agent
        exec: {command: [sleep, infinity]}
        needs: [sysinv-inv, fm-mgr]
      - name: hw-mon
        exec: {command: [sleep, infinity]}
        needs: [mtc-agent]
      - name: cert-alarm
        exec: {command: [sleep, infinity]}
        needs: [sysinv-inv, fm-mgr]
        impact: major
  - name: cloud-services
    services:
      - name: keystone
        exec: {command: [sleep, infinity]}
        needs: [postgres, rabbit, dnsmasq]
      - name: barbican-api
        exec: {command: [sleep, infinity]}
        needs: [postgres, rabbit, dnsmasq]
  - name: vim-services
    services:
      - name: vim
        exec: *vim
        needs: [mtc-agent]
      - name: vim-api
        exec: {command: [sleep, infinity]}
        needs: [vim]
      - name: vim-webserver
        exec: {command: [sleep, infinity]}
        needs: [vim]
        impact: minor
