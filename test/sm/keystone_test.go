//go:build chaos

package sm

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
)

const keystoneSettings = `[DEFAULT]
log_file = $DIR/keystone/log
[database]
connection = sqlite:///$DIR/keystone/db
[fernet_tokens]
key_repository = $DIR/keystone/keys
[fernet_receipts]
key_repository = $DIR/keystone/keys
[identity]
password_hash_rounds = 4
[token]
expiration = %d
`

// keystone is Debian's, on the rig's client.
type keystone struct {
	t       *testing.T
	c       *rig.Cluster
	url     string
	process *rig.Process
}

func startKeystone(t *testing.T, c *rig.Cluster) *keystone {
	t.Helper()
	manage := testenv.Program(t, "keystone-manage")
	k := &keystone{t: t, c: c, url: "http://" + c.Client.IP + ":5000"}
	for _, name := range []string{"0", "1"} {
		c.WriteFile("keystone/keys/"+name, base64.URLEncoding.EncodeToString([]byte((rand.Text() + rand.Text())[:32])))
	}
	settings := c.WriteFile("keystone/keystone.conf", fmt.Sprintf(keystoneSettings, 3600))
	c.Client.MustRun(manage, "--config-file", settings, "db_sync")
	// Keystone leaves reads open, which in SQLite's default mode would lock its own writes out.
	c.Client.MustRun(testenv.Program(t, "sqlite3"), c.Path("keystone/db"), "PRAGMA journal_mode = WAL")
	c.Client.MustRun(manage, "--config-file", settings, "bootstrap", "--bootstrap-password", "secret")
	k.start(3600)
	return k
}

// start serves tokens that last so many seconds.
func (k *keystone) start(expiration int) {
	k.t.Helper()
	settings := k.c.WriteFile("keystone/keystone.conf", fmt.Sprintf(keystoneSettings, expiration))
	k.process = k.c.Client.Spawn(testenv.Program(k.t, "keystone-wsgi-public"), "--host", k.c.Client.IP, "--port", "5000", "--", "--config-file", settings)
	k.c.Eventually("Keystone answers", func() bool {
		status, _ := k.c.Client.Get(k.url + "/v3")
		return status == http.StatusOK
	})
}

func (k *keystone) stop() {
	k.process.Signal(syscall.SIGKILL)
	k.process.Wait()
}

// answer is a reply over HTTP.
type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) String() string { return fmt.Sprint(a.status, " ", a.body) }

// call makes a request from a host. The headers are names and values in turn.
func call(t *testing.T, from *rig.Host, method, url, body string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := &http.Client{Timeout: rig.Patience, Transport: &http.Transport{DialContext: from.Dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		t.Fatalf("%s %s: %v", method, url, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func decode[T any](t *testing.T, a answer) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil || a.status/100 != 2 {
		t.Fatalf("%v: %s", err, a)
	}
	return value
}

func (k *keystone) must(method, path, body string, headers ...string) answer {
	k.t.Helper()
	a := call(k.t, k.c.Client, method, k.url+"/v3"+path, body, headers...)
	if a.status/100 != 2 {
		k.t.Fatalf("Keystone: %s %s: %s\n%s", method, path, a, k.process.Output())
	}
	return a
}

const inProject = `, "scope": {"project": {"name": "admin", "domain": {"id": "default"}}}`

// token logs a user in, with inProject or no scope.
func (k *keystone) token(user, scope string) string {
	k.t.Helper()
	const login = `{"auth": {"identity": {"methods": ["password"], "password": {"user": {"name": %q, "domain": {"id": "default"}, "password": "secret"}}}%s}}`
	return k.must(http.MethodPost, "/auth/tokens", fmt.Sprintf(login, user, scope)).header.Get("X-Subject-Token")
}

// addUser makes a user who has one new role in the project, and is named for it.
func (k *keystone) addUser(role string) {
	k.t.Helper()
	type record struct{ ID string }
	admin := []string{"X-Auth-Token", k.token("admin", inProject)}
	project := decode[struct{ Projects []record }](k.t, k.must(http.MethodGet, "/projects?name=admin", "", admin...)).Projects[0]
	made := decode[struct{ Role record }](k.t, k.must(http.MethodPost, "/roles", fmt.Sprintf(`{"role": {"name": %q}}`, role), admin...)).Role
	user := decode[struct{ User record }](k.t, k.must(http.MethodPost, "/users", fmt.Sprintf(`{"user": {"name": %q, "password": "secret"}}`, role), admin...)).User
	k.must(http.MethodPut, "/projects/"+project.ID+"/users/"+user.ID+"/roles/"+made.ID, "", admin...)
}

func (k *keystone) revoke(token string) {
	k.t.Helper()
	k.must(http.MethodDelete, "/auth/tokens", "", "X-Auth-Token", token, "X-Subject-Token", token)
}
