//go:build chaos

package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/test/rig"
)

// releaseConfig may use only keys that the release knows. More services can be appended to its last group.
const releaseConfig = `
domains:
  - {name: controller, assume_stopped_after: 1s}
groups:
  - name: everywhere
    mode: all-active
    services:
      - name: collector
        exec: {command: [$STANDIN, -everywhere, -start-delay, 200ms, -stop-delay, 200ms], notify: true}
  - name: main
    services:
      - name: vip
        ip: {address: $VIP/24, interface: eth0}
      - name: replica
        ocf: {agent: "test:Slow", promotable: true, monitor: {interval: 500ms}}
      - name: volume
        ocf: {agent: "test:Slow", monitor: {interval: 500ms}}
        needs: [replica]
      - name: script
        lsb: {script: $DIR/ocf/resource.d/test/Slow, monitor: {interval: 500ms}}
      - name: web
        exec: {command: [$STANDIN, -listen, ":8080", -helper, -start-delay, 300ms, -stop-delay, 300ms], notify: true}
        needs: [vip, volume]
        health: [{tcp: "127.0.0.1:8080", interval: 500ms}]
      - {name: flaky, exec: {command: [$STANDIN]}, restart: {stable_after: 1h}}
      - {name: parked, exec: {command: [$STANDIN]}}
`

// slowAgent is an OCF agent and an init script. It lists each call that changes something.
// Its state is beside the node's socket, so a power cut clears it.
const slowAgent = `#!/bin/sh
state=$(dirname "$SMD_SOCKET")/$SMD_SERVICE.state
case $1 in
start | stop | promote | demote)
	echo "$SMD_NODE $SMD_SERVICE $1" >>$DIR/agent-calls
	echo "$SMD_SERVICE does $1"
	sleep 0.2 ;;
esac
case $1 in
start | demote) echo 0 >"$state" ;;
promote) echo 8 >"$state" ;;
stop) rm -f "$state" ;;
monitor) exit "$(cat "$state" 2>/dev/null || echo 7)" ;;
status) [ -e "$state" ] || exit 3 ;;
meta-data) echo '<resource-agent name="Slow"><parameters/></resource-agent>' ;;
esac
`

// releaseSite is a cluster of the last release that has been in use for a while.
type releaseSite struct {
	*site
	active, standby, witness *rig.Node
	// job is the command line of a running job, whose work lasts until the file job-ends exists.
	job *rig.Process
	// records is the store as the release left it, and backup is the file that holds the same.
	records map[string]string
	backup  string
}

func startRelease(t *testing.T, opts rig.Options) *releaseSite {
	t.Helper()
	release := rig.ReleasedBinary(t)
	opts.Config = releaseConfig
	c := rig.New(t, opts)
	s := &releaseSite{
		site:   &site{Cluster: c, t: t, members: c.Nodes, body: opts.Config},
		active: c.Nodes[1], standby: c.Nodes[0], witness: c.Nodes[2],
		backup: c.Path("backup.json"),
	}
	s.WriteAgent("Slow", slowAgent)
	for _, n := range s.Nodes {
		s.install(n, release)
	}
	s.Boot()
	s.settle()
	for _, n := range s.Nodes {
		if version := n.Status().Member(n).Version; version != rig.ReleasedCommit {
			t.Fatalf("%s should run the release, but runs %s", n, version)
		}
	}
	s.makeHistory()
	s.witness.MustSmd("backup", s.backup)
	s.records = s.readBackup(s.backup)
	for _, kind := range []string{"alarm/", "config/", "control/", "domain/", "event/", "job/", "ledger/", "lock/", "past/", "past-config/", "swact/"} {
		if len(recordsOf(s.records, kind)) == 0 {
			t.Fatalf("the release has stored no %s record, so the test would prove nothing about those", kind)
		}
	}
	return s
}

// install replaces a node's program under the same path, as a package manager does.
func (s *releaseSite) install(n *rig.Node, program string) {
	s.t.Helper()
	n.Binary = filepath.Join(n.Dir, "smd")
	s.Client.MustRun("sh", "-c", `install -m 755 "$0" "$1.new" && mv "$1.new" "$1"`, program, n.Binary)
}

// makeHistory fills the store. Its lock moves the services from the first controller to the second.
func (s *releaseSite) makeHistory() {
	s.t.Helper()
	s.witness.MustSmd("lock", s.standby.Name, "--reason", "kernel update")
	s.witness.MustSmd("unlock", s.standby.Name)
	s.body += service("spare", "")
	s.apply(s.standby)
	s.standby.MustSmd("service", "stop", "parked")
	s.standby.MustSmd("job", "run", "cleanup", "--", "true")

	crashed := s.AwaitRunning("flaky", s.active)
	s.Crash("flaky")
	s.witness.Await("flaky runs again", func(st rig.Status) bool {
		flaky := st.Service("flaky", s.active)
		return flaky.State == "enabled-active" && flaky.PID != crashed.PID
	})

	work := s.WriteFile("job.sh", "#!/bin/sh\ntouch $DIR/job-runs\nuntil [ -e $DIR/job-ends ]; do sleep 0.1; done\n")
	s.job = s.active.SpawnSmd("job", "run", "nightly", "--progress", "half way", "--", work)
	s.AwaitFile("the job runs", "job-runs")
	s.settle()
	s.Eventually("the failure and the alarm are stored", func() bool {
		records := s.storedRecords(s.witness)
		return len(recordsOf(records, "ledger/")) > 0 && len(recordsOf(records, "alarm/service-stopped/")) > 0
	})
}

func (s *releaseSite) readBackup(path string) map[string]string {
	s.t.Helper()
	data, err := os.ReadFile(path)
	rig.Must(s.t, err)
	var backup struct{ Records map[string]string }
	rig.Must(s.t, json.Unmarshal(data, &backup))
	return backup.Records
}

func (s *releaseSite) storedRecords(n *rig.Node) map[string]string {
	s.t.Helper()
	backup, err := n.API.Backup(s.t.Context())
	rig.Must(s.t, err)
	return backup.Records
}

// recordsOf lists the keys that start with one of the prefixes.
func recordsOf(records map[string]string, prefixes ...string) (keys []string) {
	for key := range records {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// historyIsKept checks the release's history, and its records under any further prefixes.
// They must be in the store unchanged, and every node must show what they say.
func (s *releaseSite) historyIsKept(prefixes ...string) {
	s.t.Helper()
	prefixes = append(prefixes, "control/parked", "event/", "ledger/", "lock/", "past/", "past-config/")
	for _, n := range s.Nodes {
		now := s.storedRecords(n)
		for _, key := range recordsOf(s.records, prefixes...) {
			if !holdsJSON(s.t, now[key], s.records[key]) {
				s.t.Fatalf("on %s, the record %s was\n%s\nand is now\n%s", n, key, s.records[key], now[key])
			}
		}
		if unreadable := n.Status().AlarmsOf("record-unreadable"); len(unreadable) > 0 {
			s.t.Fatalf("%s cannot read a record: %+v", n, unreadable)
		}
		alarm(n, "service-stopped", "parked")
		contains(s.t, n.MustSmd("events"), "kernel update", "applied version 2", "service-failed")
		contains(s.t, n.MustSmd("job", "list", "--all"), "cleanup", "nightly")
		contains(s.t, n.MustSmd("config", "history"), "spare")
	}
}

// everyFieldIsRead decodes each of the release's records with this build's types, and encodes it again.
// A field that was renamed gives no error when it is read, but it is missing from the result.
func (s *releaseSite) everyFieldIsRead() {
	s.t.Helper()
	update := ha.Update{Reset: true, Rev: 1}
	for key, value := range s.records {
		update.Put = append(update.Put, ha.Entry{Key: key, Value: []byte(value), Rev: 1})
	}
	view := state.NewView().Apply(update)
	for key, value := range s.records {
		var stored struct {
			Record json.RawMessage `json:"r"`
		}
		rig.Must(s.t, json.Unmarshal([]byte(value), &stored))
		if again := encodeRecord(s.t, view, key); !holdsJSON(s.t, again, string(stored.Record)) {
			s.t.Fatalf("this build misreads %s. The release wrote\n%s\nand this build reads\n%s", key, stored.Record, again)
		}
	}
}

// encodeRecord returns the JSON of a record in whichever table has the key, or nothing if none can read it.
func encodeRecord(t *testing.T, view *state.View, key string) string {
	t.Helper()
	for field, value := range reflect.ValueOf(view).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		table, isTable := value.Addr().Interface().(interface{ Key(name string) string })
		if !isTable || !strings.HasPrefix(key, table.Key("")) {
			continue
		}
		name := strings.TrimPrefix(key, table.Key(""))
		results := value.Addr().MethodByName("Get").Call([]reflect.Value{reflect.ValueOf(name)})
		if readable := results[1].Bool(); readable {
			data, err := json.Marshal(results[0].Interface())
			rig.Must(t, err)
			return string(data)
		}
	}
	return ""
}

// holdsJSON reports whether whole has every value of part. It may have more fields, since a new build adds some.
func holdsJSON(t *testing.T, whole, part string) bool {
	t.Helper()
	if whole == "" {
		return false
	}
	var w, p any
	rig.Must(t, json.Unmarshal([]byte(whole), &w))
	rig.Must(t, json.Unmarshal([]byte(part), &p))
	return holds(w, p)
}

func holds(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, value := range part {
			if !holds(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(items, part, holds)
	}
	return whole == part
}

// evidence lists every run of a process, every call of an agent and every holder of the address so far.
// None of it comes from smd. The service "spare" is left out, because the tests restart it.
func (s *releaseSite) evidence() []string {
	s.t.Helper()
	calls := rig.ReadFile(s.t, s.Path("agent-calls"))
	lines := strings.Split(calls, "\n")
	for _, name := range []string{"collector", "web", "flaky", "parked"} {
		for _, run := range s.Runs(name) {
			lines = append(lines, fmt.Sprintf("%s ran on %s as process %d; alive: %t", name, run.Node, run.PID, run.Alive))
		}
	}
	for _, span := range s.AddressSpans() {
		lines = append(lines, fmt.Sprintf("%s was added to %s at %v", span.What, span.Node, span.From))
	}
	for _, n := range s.Nodes {
		lines = append(lines, fmt.Sprintf("%s has %d floating addresses, and its guard is process %d", n, len(n.Floating()), n.GuardPID()))
	}
	return lines
}
