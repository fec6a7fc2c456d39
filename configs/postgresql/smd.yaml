# PostgreSQL 15 with synchronous replication and a floating address.
# docs/howto/postgresql.md goes from empty machines to a failover with this file.
cluster: postgresql

# For three copies of the data, make the third node a controller as well.
nodes:
  - {name: controller-0, address: "10.0.0.10:7420"}
  - {name: controller-1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}

groups:
  - name: database
    services:
      # The script starts as root, since it must mark copies in smd. PostgreSQL runs as postgres.
      - name: postgresql
        exec:
          command: [/usr/share/smd/postgresql/smd-postgresql, run]
        replica:
          promote: [/usr/share/smd/postgresql/smd-postgresql, promote]
          follow: [/usr/share/smd/postgresql/smd-postgresql, follow]
          position: [/usr/share/smd/postgresql/smd-postgresql, position]
          synchronous: true
        # A promotion first replays all the WAL that the standby has, and a stop writes a checkpoint.
        start_timeout: 5m
        stop_timeout: 1m
        health:
          - exec: [/usr/share/smd/postgresql/smd-postgresql, check]
            timeout: 5s

      # The address comes after the promotion and goes after the stop, so clients hear of a stop at once.
      - name: postgresql-ip
        ip: {address: 10.0.0.2/24, interface: eth0}
        start_after: [postgresql]
        stop_after: [postgresql]
