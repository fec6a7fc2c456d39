package dbrig

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Redis is a login to a Redis server. The rows are the members of a set.
type Redis struct {
	User, Password string
	// Replicas, if above 0, is how many must confirm a row by WAIT before it counts as acknowledged.
	Replicas int
}

const redisWaitLimit = time.Second

// Port implements Database.
func (Redis) Port() int { return 6379 }

// Open implements Database.
func (db Redis) Open(ctx context.Context, conn net.Conn) (Session, error) {
	client, err := redis.DialContext(ctx, "tcp", conn.RemoteAddr().String(),
		redis.DialContextFunc(dialOnce(conn)), redis.DialUsername(db.User), redis.DialPassword(db.Password))
	if err != nil {
		return nil, err
	}
	return redisSession{client, db.Replicas}, nil
}

type redisSession struct {
	client   redis.Conn
	replicas int
}

func (s redisSession) Writable(ctx context.Context) (bool, error) {
	info, err := redis.String(redis.DoContext(s.client, ctx, "INFO", "replication"))
	return strings.Contains(info, "role:master"), err
}

// Prepare has nothing to do, since the first row makes the set.
func (redisSession) Prepare(context.Context) error { return nil }

func (s redisSession) Insert(ctx context.Context, row int64) error {
	if _, err := redis.DoContext(s.client, ctx, "SADD", table, row); err != nil || s.replicas == 0 {
		return err
	}
	confirmed, err := redis.Int(redis.DoContext(s.client, ctx, "WAIT", s.replicas, redisWaitLimit.Milliseconds()))
	if err == nil && confirmed < s.replicas {
		return fmt.Errorf("%d of %d replicas have the row", confirmed, s.replicas)
	}
	return err
}

func (s redisSession) Rows(ctx context.Context) ([]int64, error) {
	return redis.Int64s(redis.DoContext(s.client, ctx, "SMEMBERS", table))
}

func (s redisSession) Close() { s.client.Close() }
