package systemd

import (
	"strings"
	"testing"
)

func TestOnlyAStopKnownToBeNeedlessKeepsAUnitClean(t *testing.T) {
	line := func(text string) [][]any {
		if text == "" {
			return nil
		}
		args := strings.Fields(text)
		return [][]any{{args[0], args}}
	}
	for _, c := range []struct {
		start, stop      string
		remains, lingers bool
	}{
		{start: "/usr/sbin/sshd -D"},
		{start: "/bin/true", remains: true},
		{start: "/usr/sbin/nginx", stop: "/sbin/start-stop-daemon --quiet --stop --retry QUIT/5 --pidfile /run/it.pid"},
		{start: "/usr/sbin/nginx", stop: "/bin/sh -c /bin/kill -s TERM $(/bin/cat /var/run/it.pid)"},
		{start: "/usr/bin/pg_ctlcluster 15-main start", stop: "/usr/bin/pg_ctlcluster -m fast 15-main stop"},
		{start: "/bin/app", stop: "/bin/kill -QUIT $MAINPID"},
		{start: "/bin/app", stop: "/bin/rm -f /run/it.pid"},
		{start: "/usr/bin/dockerd"},

		{start: "/usr/bin/docker run --name db db", stop: "/usr/bin/docker stop db", lingers: true},
		{start: "/bin/sh -c exec docker --context x run db", lingers: true},
		{start: "/bin/app", stop: "/usr/bin/pg_ctl stop", lingers: true},
		{start: "/bin/app", stop: "/bin/sh -c kill $MAINPID; umount /data", lingers: true},
		{start: "/bin/app", stop: "/bin/sh -c kill $(cat /run/other.pid)", lingers: true},
		{start: "/bin/app", stop: "/sbin/start-stop-daemon --stop --pidfile /run/other.pid", lingers: true},
		{start: "/bin/app", stop: "/bin/rm /etc/cron.d/app", lingers: true},
		{start: "/usr/bin/pg_ctl start", stop: "/usr/bin/pg_ctl stop", remains: true, lingers: true},
	} {
		s := readState(map[string]any{
			"Id": "it.service", "PIDFile": "/run/it.pid", "RemainAfterExit": c.remains, "ExecStart": line(c.start), "ExecStop": line(c.stop),
		})
		if why := s.lingers(); (why != "") != c.lingers {
			t.Errorf("%+v: got %q", c, why)
		}
	}
}
