package pki_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"smd/internal/ha/pki"
)

var nodes = []string{"a", "b"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func load(t *testing.T, dir, node string) *pki.Identity {
	t.Helper()
	id, err := pki.Load(filepath.Join(dir, node), "site", node)
	must(t, err)
	return id
}

func trusts(a, b *pki.Identity) bool {
	_, err := a.Verify([]*x509.Certificate{b.Certificate.Leaf}, time.Now())
	return err == nil
}

func TestInitKeepsKeysPrivateAndOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	fails(t, pki.Init("site", []string{"../a"}, dir), "cannot be the name")
	must(t, pki.Init("site", nodes, dir))
	for _, name := range []string{".", "ca.key", "a", "a/node.key"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "a", pki.CAKey)); err == nil {
		t.Error("a node has the CA's key")
	}
	before := pki.Stamp(filepath.Join(dir, "a"))
	fails(t, pki.Init("site", nodes, dir), "exists already")
	if pki.Stamp(filepath.Join(dir, "a")) != before {
		t.Error("the files changed")
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	must(t, pki.Init("site", nodes, dir))
	_, err := pki.Load(filepath.Join(dir, "a"), "site", "b")
	fails(t, err, `certificate of node "a"`)
	_, err = pki.Load(filepath.Join(dir, "a"), "other", "a")
	fails(t, err, `not "other"`)
	must(t, os.Rename(filepath.Join(dir, "b", pki.KeyFile), filepath.Join(dir, "a", pki.KeyFile)))
	_, err = pki.Load(filepath.Join(dir, "a"), "site", "a")
	fails(t, err, "is not the key of")
}

func TestFilesAsEditorsSaveThemStillLoad(t *testing.T) {
	dir := t.TempDir()
	must(t, pki.Init("site", nodes, dir))
	for _, name := range []string{pki.CAFile, pki.CertFile, pki.KeyFile} {
		path := filepath.Join(dir, "a", name)
		data, err := os.ReadFile(path)
		must(t, err)
		data = bytes.TrimSpace(bytes.ReplaceAll(data, []byte("\n"), []byte(" \r\n  ")))
		must(t, os.WriteFile(path, append([]byte("\uFEFF"), data...), 0o600))
	}
	if !trusts(load(t, dir, "a"), load(t, dir, "b")) {
		t.Fatal("a no longer trusts b")
	}
}

func TestAnExpiredCertificateLoadsAndCanBeRenewed(t *testing.T) {
	dir := t.TempDir()
	must(t, pki.Init("site", nodes, dir))
	must(t, pki.Renew("site", nodes[:1], dir, time.Nanosecond))
	expired := load(t, dir, "a")
	fails(t, expired.Check(time.Now()), "smd certs renew")
	if expired.Expiry().After(time.Now()) || trusts(load(t, dir, "b"), expired) {
		t.Fatal("it counts as valid")
	}
	must(t, pki.Renew("site", []string{"a", "new"}, dir, 0))
	if !trusts(load(t, dir, "new"), load(t, dir, "a")) {
		t.Fatal("a new node does not trust the renewed one")
	}
}

func TestNodesOneStepApartInARotationTrustEachOther(t *testing.T) {
	dir := t.TempDir()
	must(t, pki.Init("site", nodes, dir))
	first := load(t, dir, "b")
	fails(t, pki.Rotate("site", nodes, dir, pki.Issue), `"trust" first`)
	for _, step := range []pki.Step{pki.Trust, pki.Trust, pki.Issue, pki.Issue, pki.Retire, pki.Retire} {
		behind := load(t, dir, "b")
		must(t, pki.Rotate("site", nodes, dir, step))
		if ahead := load(t, dir, "a"); !trusts(ahead, behind) || !trusts(behind, ahead) {
			t.Fatalf("the step %s parts the nodes", step)
		}
		if step == pki.Trust {
			fails(t, pki.Rotate("site", nodes, dir, pki.Retire), `"issue" first`)
		}
	}
	if trusts(load(t, dir, "a"), first) {
		t.Fatal("the old CA is still trusted")
	}
}

func TestASitesOwnCASigns(t *testing.T) {
	dir := t.TempDir()
	end := time.Now().Add(time.Hour).Truncate(time.Second)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "own"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: end, IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, pki.CAFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, pki.CAKey), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	must(t, pki.Renew("site", nodes, dir, 0))
	if a := load(t, dir, "a"); !trusts(a, load(t, dir, "b")) || !a.Expiry().Equal(end) {
		t.Fatalf("it expires at %s, and its CA at %s", a.Expiry(), end)
	}
}
