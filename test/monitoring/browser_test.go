//go:build chaos

package monitoring

import (
	"bufio"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

var screenshots = flag.String("screenshots", "", "write pictures of the status page to this `directory`")

type object = map[string]any

// A browser is one tab of a headless Chromium, driven over its debugging pipe.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *os.File
	replies *bufio.Reader
	session string
	serial  int
	// problems are the page's exceptions and the browser's complaints about it.
	problems []string
}

// openBrowser runs Chromium on the cluster's client, which has no route to anything else.
func openBrowser(t *testing.T, c *rig.Cluster) *browser {
	theirIn, to, err1 := os.Pipe()
	from, theirOut, err2 := os.Pipe()
	if err1 != nil || err2 != nil {
		t.Fatal(err1, err2)
	}
	cmd := exec.Command(testenv.Program(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
		"--disable-background-networking", "--disable-extensions", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+c.Path("chromium"), "about:blank")
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	c.Client.Launch(cmd)
	_ = theirIn.Close()
	_ = theirOut.Close()
	t.Cleanup(func() {
		_ = to.Close()
		_ = from.Close()
	})

	b := &browser{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", object{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.serial++
	request, _ := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.serial, method, params, b.session})
	_, _ = b.to.Write(append(request, 0)) // the read tells of a browser that has gone
	_ = b.from.SetReadDeadline(time.Now().Add(2 * rig.Patience))
	for {
		var reply struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		data, err := b.replies.ReadBytes(0)
		if err != nil || json.Unmarshal(data[:len(data)-1], &reply) != nil || reply.Error != nil {
			b.t.Fatalf("%s: %v %s", method, err, data)
		}
		if slices.Contains([]string{"Runtime.exceptionThrown", "Log.entryAdded"}, reply.Method) {
			b.problems = append(b.problems, string(reply.Params))
		}
		if reply.ID == b.serial {
			if result != nil {
				_ = json.Unmarshal(reply.Result, result)
			}
			return
		}
	}
}

// eval returns the JSON of an expression's value.
func (b *browser) eval(expr string) string {
	b.t.Helper()
	var out struct {
		Result struct{ Value json.RawMessage }
	}
	b.call("Runtime.evaluate", object{"expression": expr, "returnByValue": true, "awaitPromise": true}, &out)
	return string(out.Result.Value)
}

func (b *browser) await(expr string) {
	b.t.Helper()
	if !rig.Poll(rig.Patience, func() bool { return b.eval(expr) == "true" }) {
		b.t.Fatalf("never true: %s\nproblems: %s\nthe page: %s", expr, b.problems, b.eval("document.body.innerText"))
	}
}

// inEachLook checks that the page fits a desk and a phone, and takes its pictures.
func (b *browser) inEachLook(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int
	}{{"phone", "light", 390, 844}, {"dark", "dark", 1280, 800}, {"light", "light", 1280, 800}} {
		b.call("Emulation.setDeviceMetricsOverride", object{"width": look.width, "height": look.height, "deviceScaleFactor": 1, "mobile": false}, nil)
		b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": look.scheme}}}, nil)
		if b.eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.t.Errorf("%s scrolls sideways in the %s look", name, look.name)
		}
		if low := b.eval(contrasts + ".filter((ratio) => ratio < 4.5)"); low != "[]" {
			b.t.Errorf("%s has badges with a contrast of %s in the %s look", name, low, look.name)
		}
		if small := b.eval(`[...document.querySelectorAll("button")].some((button) => button.checkVisibility() && button.offsetHeight < 28)`); small != "false" {
			b.t.Errorf("%s has a button that is too small in the %s look", name, look.name)
		}
		if *screenshots == "" {
			continue
		}
		var picture struct{ Data []byte }
		clip := object{"x": 0, "y": 0, "width": look.width, "height": json.RawMessage(b.eval("document.body.scrollHeight")), "scale": 1}
		b.call("Page.captureScreenshot", object{"captureBeyondViewport": true, "clip": clip}, &picture)
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture.Data, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
