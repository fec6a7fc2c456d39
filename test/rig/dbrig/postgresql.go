package dbrig

import (
	"cmp"
	"context"
	"net"

	"github.com/jackc/pgx/v5"
)

// PostgreSQL is a login to a PostgreSQL server. User and Name are "postgres" by default.
type PostgreSQL struct {
	User, Password string
	// Name is the database.
	Name string
}

// Port implements Database.
func (PostgreSQL) Port() int { return 5432 }

// Open implements Database.
func (db PostgreSQL) Open(ctx context.Context, conn net.Conn) (Session, error) {
	config, err := pgx.ParseConfig("host=127.0.0.1 sslmode=disable")
	if err != nil {
		return nil, err
	}
	config.User = cmp.Or(db.User, "postgres")
	config.Password = db.Password
	config.Database = cmp.Or(db.Name, "postgres")
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	// So no request to cancel is ever sent. It would end the wait for a standby, and the commit would seem acknowledged.
	config.DialFunc = dialOnce(conn)
	client, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return postgreSQLSession{client}, nil
}

type postgreSQLSession struct{ client *pgx.Conn }

func (s postgreSQLSession) Writable(ctx context.Context) (bool, error) {
	var writable bool
	err := s.client.QueryRow(ctx, "SELECT NOT pg_is_in_recovery() AND current_setting('transaction_read_only') = 'off'").Scan(&writable)
	return writable, err
}

func (s postgreSQLSession) Prepare(ctx context.Context) error {
	_, err := s.client.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+table+" (n bigint PRIMARY KEY)")
	return err
}

func (s postgreSQLSession) Insert(ctx context.Context, row int64) error {
	_, err := s.client.Exec(ctx, "INSERT INTO "+table+" VALUES ($1)", row)
	return err
}

func (s postgreSQLSession) Rows(ctx context.Context) ([]int64, error) {
	rows, err := s.client.Query(ctx, "SELECT n FROM "+table)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

func (s postgreSQLSession) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), silenceTimeout)
	defer cancel()
	_ = s.client.Close(ctx) // the socket is closed in any case
}
