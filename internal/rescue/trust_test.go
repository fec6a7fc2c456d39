package rescue

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/ha/pki"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/trust"
)

// signedBackup holds version 1 of a config, and a version 2 that a node has signed, unless that is "".
func signedBackup(t *testing.T, tls, first, second, signer string) api.Backup {
	t.Helper()
	v, c := state.NewView(), &state.Change{}
	reconfig.Archive(v, state.Config{Version: 1, Source: first}, c)
	v.Configs.Put(c, state.Current, state.Config{Version: 2, Source: second})
	if signer != "" {
		identity, err := pki.Load(filepath.Join(tls, signer), "edge", signer)
		if err != nil {
			t.Fatal(err)
		}
		// The signer believes itself a controller, as a witness with a changed smd would.
		j := trust.Judge{Node: signer, Running: parse(t, strings.Replace(first, ", witness: true", ", fence: {agent: fence_x}", 1)), Notary: identity}
		if err := j.VouchForConfig(v, c, trust.ConfigStatement{}.Then(1, parse(t, first)).Then(2, parse(t, second))); err != nil {
			t.Fatal(err)
		}
	}
	b := api.Backup{Cluster: "edge", Records: map[string]string{}}
	for _, op := range c.Txn(state.Origin{Node: "c0"}).Then {
		b.Records[op.Key] = string(op.Value)
	}
	return b
}

func TestARestoreTakesNoConfigThatNoControllerVouchedFor(t *testing.T) {
	tls := t.TempDir()
	if err := pki.Init("edge", []string{"c0", "c1", "w"}, tls); err != nil {
		t.Fatal(err)
	}
	first := nodes + witness + clean
	second := strings.Replace(first, "/bin/s", "/bin/planted", 1)
	edited := first + "# checked\n"
	const refused = ""
	for name, row := range map[string]struct {
		signer, file string
		keep         bool
		want         string
	}{
		"a controller's voucher":                 {"c0", first, false, second},
		"no voucher, and the older file":         {"", first, false, refused},
		"a witness's voucher and the older file": {"w", first, false, refused},
		"no voucher, and an edited file":         {"", edited, false, edited},
		"no voucher, and the operator's word":    {"", first, true, second},
	} {
		s := Site{Request: Request{Node: "c1", File: parse(t, row.file), KeepConfig: row.keep}, TLSDir: filepath.Join(tls, "c1")}
		s.standpoint = s.newStandpoint()
		p, err := s.plan("restored", entriesOf(signedBackup(t, tls, first, second, row.signer).Records))
		switch {
		case row.want == refused:
			if !strings.Contains(fmt.Sprint(err), "no controller has vouched for version 2") {
				t.Errorf("%s: got %v", name, err)
			}
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case p.Config.Source != row.want:
			t.Errorf("%s: it takes\n%s", name, p.Config.Source)
		}
	}
}
