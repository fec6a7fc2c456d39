package dbrig

import (
	"context"
	"database/sql"
	"net"

	"github.com/go-sql-driver/mysql"
)

// MySQL is a login to a MySQL or MariaDB server. The user must not be one that may write despite read_only.
type MySQL struct {
	User, Password string
	// Name is the database, which must exist.
	Name string
}

// Port implements Database.
func (MySQL) Port() int { return 3306 }

// Open implements Database.
func (db MySQL) Open(ctx context.Context, conn net.Conn) (Session, error) {
	config := mysql.NewConfig()
	config.User = db.User
	config.Passwd = db.Password
	config.DBName = db.Name
	config.InterpolateParams = true
	config.Logger = &mysql.NopLogger{}
	config.DialFunc = dialOnce(conn)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	client := sql.OpenDB(connector)
	if err := client.PingContext(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return mySQLSession{client}, nil
}

type mySQLSession struct{ client *sql.DB }

func (s mySQLSession) Writable(ctx context.Context) (bool, error) {
	var writable bool
	err := s.client.QueryRowContext(ctx, "SELECT NOT @@global.read_only").Scan(&writable)
	return writable, err
}

func (s mySQLSession) Prepare(ctx context.Context) error {
	_, err := s.client.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" (n bigint PRIMARY KEY) ENGINE=InnoDB")
	return err
}

func (s mySQLSession) Insert(ctx context.Context, row int64) error {
	_, err := s.client.ExecContext(ctx, "INSERT INTO "+table+" VALUES (?)", row)
	return err
}

func (s mySQLSession) Rows(ctx context.Context) ([]int64, error) {
	result, err := s.client.QueryContext(ctx, "SELECT n FROM "+table)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var rows []int64
	for result.Next() {
		var row int64
		if err := result.Scan(&row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

func (s mySQLSession) Close() { s.client.Close() }
