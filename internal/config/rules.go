package config

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"smd/internal/kube/kubename"
)

// A rule returns "" for a good value, and otherwise what the value must be.
type rule func(value string) (want string)

func must(ok bool, want string) string {
	if ok {
		return ""
	}
	return want
}

func workloadName(s string) string {
	_, err := kubename.ParseWorkload(s, "")
	return must(err == nil, "a deployment, daemonset or statefulset as KIND/NAME, such as deployment/coredns")
}

func matching(pattern, want string) rule {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(s string) string { return must(re().MatchString(s), want) }
}

var (
	oneWord       = matching(`[^\s\pC]+`, "one word")
	variableName  = matching(`[A-Za-z_]\w*`, `made of letters, digits and "_", and not start with a digit`)
	parameterName = matching(`\w[\w.-]*`, `made of letters, digits, "_", "-" and "."`)
	instanceName  = matching(`\w[\w.:@-]*`, `made of letters, digits, "_", "-", ".", ":" and "@"`)
	unitName      = matching(`[\w:.\\-]+(@[\w:.@\\-]+)?`, "a systemd unit, such as postgresql@15-main.service")
	headerName    = matching(`[\w.-]+`, "the name of an HTTP header, such as X-Api-Key")
	headerValue   = matching(`[^\x00-\x08\n-\x1f\x7f]*`, "a single line")
	octalMask     = matching(`0?[0-7]{3}`, `three octal digits, such as "027"`)
	hostName      = matching(`(\w[\w-]*\.)*[\w-]*[A-Za-z][\w-]*\.?`, "an IP address or a host name")
)

func notEmpty(s string) string { return must(s != "", "some text") }

func oneLine(s string) string { return must(!strings.ContainsAny(s, "\r\n"), "a single line") }

func absolutePath(s string) string { return must(strings.HasPrefix(s, "/"), "an absolute path") }

// optionalPath may start with a "-", as in a unit file.
func optionalPath(s string) string {
	return must(absolutePath(strings.TrimPrefix(s, "-")) == "", `an absolute path, with "-" in front if the file may be missing`)
}

func programName(s string) string {
	return must(strings.HasPrefix(s, "/") || parameterName(s) == "", "an absolute path or a plain name")
}

func agentName(s string) string {
	provider, kind, ok := splitAgent(s)
	return must(ok && parameterName(provider) == "" && parameterName(kind) == "", `PROVIDER:TYPE, such as "heartbeat:Filesystem"`)
}

func interfaceName(s string) string {
	return must(oneWord(s) == "" && len(s) <= 15 && !strings.ContainsAny(s, "/:") && s != "." && s != "..",
		"the name of a network interface, of at most 15 characters")
}

func validCIDR(s string) string {
	p, err := netip.ParsePrefix(s)
	return must(err == nil && !p.Addr().IsUnspecified() && !p.Addr().IsMulticast(),
		"an address with its prefix length, such as 10.0.0.2/24 or fd00::2/64")
}

func validNetwork(s string) string {
	p, err := netip.ParsePrefix(s)
	return must(err == nil && p == p.Masked(), "a network such as 10.1.0.0/16, or 0.0.0.0/0 or ::/0 for the default route")
}

func validIP(s string) string {
	a, err := netip.ParseAddr(s)
	return must(err == nil && a.Zone() == "", "an IP address, without a prefix length")
}

func addressLabel(s string) string {
	return must(oneWord(s) == "" && len(s) <= 15, "one word of at most 15 characters, such as eth0:vip")
}

func validHost(s string) string {
	if _, err := netip.ParseAddr(s); err == nil {
		return oneWord(s) // a zone can hold anything
	}
	return hostName(s)
}

func portNumber(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 16)
	return int(n), err == nil && n > 0
}

func validHostPort(s string) string {
	host, port, err := net.SplitHostPort(s)
	_, ok := portNumber(port)
	return must(err == nil && ok && validHost(host) == "", `HOST:PORT, such as 127.0.0.1:5432 or "[::1]:5432"`)
}

func validURL(s string) string {
	const want = "a URL that starts with http:// or https://, and names a host"
	u, err := url.Parse(s)
	if err != nil {
		return want
	}
	_, ok := portNumber(u.Port())
	return must((u.Scheme == "http" || u.Scheme == "https") && validHost(u.Hostname()) == "" && (ok || u.Port() == ""), want)
}

func validEndpoint(s string) string {
	return must(validURL(s) == "" || validHostPort(s) == "", "a URL such as https://10.0.0.10:2379, or HOST:PORT")
}
