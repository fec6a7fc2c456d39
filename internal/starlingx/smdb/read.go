package smdb

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	_ "modernc.org/sqlite" // in pure Go, so smd stays one static binary
)

// The limits of a database. A real one has a few hundred kilobytes, and a few hundred rows in a table.
const (
	maxSize = 64 << 20
	maxRows = 50000
)

// A row maps a column's name, in upper case, to its text. NULL is "".
type row map[string]string

// number is zero for a blank, which SM stores in columns of numbers too.
func (r row) number(column string) int {
	n, _ := strconv.ParseInt(r[column], 10, 32)
	return int(max(n, 0))
}

// database is the tables that matter, each in the order in which its rows were added.
type database struct {
	services, groups, members, placements, actions, dependencies []row
	instances, results, heartbeats, interfaces                   []row
}

func read(ctx context.Context, path string) (*database, error) {
	dir, err := os.MkdirTemp("", "smd-import-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	copied := filepath.Join(dir, "sm.db")
	if err := copyDatabase(path, copied); err != nil {
		return nil, err
	}
	conn, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: copied}).String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	var db database
	for _, t := range []struct {
		name string
		rows *[]row
		// columns must be there. A table that lists none may be missing.
		columns string
	}{
		{"SERVICES", &db.services, "NAME PROVISIONED"},
		{"SERVICE_GROUPS", &db.groups, "NAME PROVISIONED"},
		{"SERVICE_GROUP_MEMBERS", &db.members, "NAME SERVICE_NAME SERVICE_FAILURE_IMPACT"},
		{"SERVICE_DOMAIN_MEMBERS", &db.placements, "SERVICE_GROUP_NAME REDUNDANCY_MODEL N_ACTIVE"},
		{"SERVICE_ACTIONS", &db.actions, "SERVICE_NAME ACTION PLUGIN_TYPE PLUGIN_CLASS PLUGIN_NAME PLUGIN_COMMAND"},
		{"SERVICE_DEPENDENCY", &db.dependencies, "DEPENDENCY_TYPE SERVICE_NAME ACTION DEPENDENT DEPENDENT_STATE"},
		{"SERVICE_INSTANCES", &db.instances, ""},
		{"SERVICE_ACTION_RESULTS", &db.results, ""},
		{"SERVICE_HEARTBEAT", &db.heartbeats, ""},
		{"SERVICE_DOMAIN_INTERFACES", &db.interfaces, ""},
	} {
		*t.rows, err = readTable(ctx, conn, t.name, strings.Fields(t.columns))
		if err != nil {
			return nil, err
		}
	}
	return &db, nil
}

// copyDatabase keeps SQLite away from the original: even to read, it may lock
// a file, roll back its journal, or make others beside it.
func copyDatabase(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	for _, suffix := range []string{"", "-wal", "-journal"} {
		data, err := readBounded(from + suffix)
		if suffix != "" && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if suffix == "" && !bytes.HasPrefix(data, []byte("SQLite format 3\x00")) {
			if bytes.Contains(data, []byte("CREATE TABLE")) {
				return errors.New("it is SQL text, not a database; load it first with: sqlite3 sm.db < FILE")
			}
			return errors.New("it is not an SQLite database; SM's is /etc/sm/RELEASE/sm.db, or /var/run/sm/sm.db while it runs")
		}
		if err := os.WriteFile(to+suffix, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB, so it is not SM's database", maxSize>>20)
	}
	return data, err
}

func readTable(ctx context.Context, conn *sql.DB, table string, required []string) ([]row, error) {
	var found bool
	const exists = "SELECT count(*) > 0 FROM sqlite_master WHERE type = 'table' AND upper(name) = ?"
	if err := conn.QueryRowContext(ctx, exists, table).Scan(&found); err != nil {
		return nil, fmt.Errorf("the database is damaged: %w", err)
	}
	if !found && len(required) > 0 {
		return nil, fmt.Errorf("it is an SQLite database, but not SM's: it has no table %s", table)
	} else if !found {
		return nil, nil
	}
	rows, err := conn.QueryContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return nil, fmt.Errorf("the table %s is damaged: %w", table, err)
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	for i := range columns {
		columns[i] = strings.ToUpper(columns[i])
	}
	for _, column := range required {
		if !slices.Contains(columns, column) {
			return nil, fmt.Errorf("it is an SQLite database, but not SM's: its table %s has no column %s", table, column)
		}
	}
	all, err := scan(rows, columns)
	if err != nil {
		return nil, fmt.Errorf("cannot read the table %s: %w", table, err)
	}
	return all, nil
}

func scan(rows *sql.Rows, columns []string) ([]row, error) {
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var all []row
	for rows.Next() {
		if len(all) == maxRows {
			return nil, fmt.Errorf("it has more than the limit of %d rows", maxRows)
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		r := row{}
		for i, column := range columns {
			r[column] = values[i].String
		}
		all = append(all, r)
	}
	return all, rows.Err()
}

// index groups rows by a column.
func index(rows []row, column string) map[string][]row {
	by := map[string][]row{}
	for _, r := range rows {
		by[r[column]] = append(by[r[column]], r)
	}
	return by
}

// first is nil for no rows, and a nil row reads as blanks.
func first(rows []row) row {
	if len(rows) == 0 {
		return nil
	}
	return rows[0]
}
