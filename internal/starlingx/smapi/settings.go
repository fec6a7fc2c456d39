package smapi

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"smd/internal/text/textfile"
)

// SettingsFile is where StarlingX's Puppet puts the settings of sm-api.
const SettingsFile = "/etc/sm-api/sm-api.conf"

const maxSettings = 64 << 10

// Settings is what smd takes from SettingsFile. It leaves the password there.
type Settings struct {
	// Address is the host and port to listen on.
	Address string
	AuthURL string
	Region  string
}

// ReadSettings reads the file. Without an address in it, that is the host's name, which mtce and sysinv dial.
func ReadSettings(path, hostname string) (Settings, error) {
	text, err := textfile.Read(path, maxSettings)
	if err != nil {
		return Settings{}, fmt.Errorf("cannot read the settings of sm-api, which Puppet writes: %w", err)
	}
	s, err := parseSettings(text, hostname)
	if err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

type setting struct{ section, key string }

// parseINI passes over any line that it does not understand. The libraries for this format give
// a meaning to backticks and the like, which the password in the file may well have.
func parseINI(text string) map[setting]string {
	values := map[setting]string{}
	section := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if key, value, found := strings.Cut(line, "="); found {
			values[setting{section, strings.TrimSpace(key)}] = strings.Trim(strings.TrimSpace(value), `"'`)
		} else if strings.HasPrefix(line, "[") {
			section = strings.Trim(line, "[]")
		}
	}
	return values
}

func parseSettings(text, hostname string) (Settings, error) {
	values := parseINI(text)
	value := func(section, key string) string { return values[setting{section, key}] }
	port := cmp.Or(value("DEFAULT", "sm_api_port"), "7777")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return Settings{}, fmt.Errorf("sm_api_port must be from 1 to 65535, but is %.20q", port)
	}
	s := Settings{
		Address: net.JoinHostPort(cmp.Or(value("DEFAULT", "sm_api_bind_ip"), hostname), port),
		AuthURL: value("keystone_authtoken", "auth_url"),
		Region:  value("keystone_authtoken", "region_name"),
	}
	if u, err := url.Parse(s.AuthURL); err != nil || u.Host == "" || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return Settings{}, errors.New("auth_url in [keystone_authtoken] must be Keystone's URL, such as http://controller.internal:5000")
	}
	return s, nil
}
