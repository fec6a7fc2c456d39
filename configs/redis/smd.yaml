# Redis 7 with a copy on each controller, and a floating address.
# docs/howto/redis.md goes from empty machines to a failover with this file.
cluster: redis

# For three copies of the data, make the third node a controller as well.
nodes:
  - {name: controller-0, address: "10.0.0.10:7420"}
  - {name: controller-1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}

groups:
  - name: database
    services:
      # The script starts as root, since it must mark copies in smd. Redis runs as redis.
      - name: redis
        exec:
          command: [/usr/share/smd/redis/smd-redis, run]
        replica:
          promote: [/usr/share/smd/redis/smd-redis, promote]
          follow: [/usr/share/smd/redis/smd-redis, follow]
          position: [/usr/share/smd/redis/smd-redis, position]
          # This holds for the writes that a client has confirmed with WAIT. The how-to shows how.
          synchronous: true
        # A start reads all the data into memory.
        start_timeout: 5m
        health:
          - exec: [/usr/share/smd/redis/smd-redis, check]
            timeout: 5s

      # The address comes after the promotion and goes after the stop, so clients hear of a stop at once.
      - name: redis-ip
        ip: {address: 10.0.0.2/24, interface: eth0}
        start_after: [redis]
        stop_after: [redis]
