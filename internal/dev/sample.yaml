# The cluster that 'smd dev' runs when it is given no config.
cluster: dev
nodes:
  - {name: controller-0, address: "127.0.0.1:7420"}
  - {name: controller-1, address: "127.0.0.1:7421"}
  - {name: witness, address: "127.0.0.1:7422", witness: true}
groups:
  - name: everywhere
    mode: all-active
    services:
      - name: agent
        exec: {command: [sh, -c, 'echo "agent runs on $SMD_NODE"; exec sleep 2147483647']}
  - name: main
    services:
      - name: database
        exec: {command: [sh, -c, 'echo "database is open on $SMD_NODE, epoch $SMD_EPOCH"; exec sleep 2147483647']}
      - name: api
        needs: [database]
        restart: {stable_after: 5s, retry: 5s}
        exec:
          command:
            - sh
            - -c
            - |
              echo "api serves on $SMD_NODE"
              until [ -e "$SMD_DEV_DIR/crash" ]; do sleep 0.5; done
              echo "fatal: $SMD_DEV_DIR/crash exists" >&2
              exit 1
      - name: web
        needs: [api]
        exec: {command: [sh, -c, 'while echo "$(date +%T) web serves on $SMD_NODE"; do sleep 5; done']}
      - name: reports
        needs: [database]
        impact: minor
        exec: {command: [sleep, "2147483647"]}
