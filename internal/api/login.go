package api

import (
	"os"
	"os/user"
	"regexp"
	"strings"
)

// loginHeader names the person behind the caller's user. Only those who may make changes are asked, so their word is taken.
const loginHeader = "Smd-Login"

var loginName = regexp.MustCompile(`^[\w.@$-]{1,64}$`)

// loginUser is who ran sudo, or else who logged in. The kernel keeps the latter through su.
func loginUser() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return name
	}
	uid, _ := os.ReadFile("/proc/self/loginuid")
	if u, err := user.LookupId(strings.TrimSpace(string(uid))); err == nil {
		return u.Username
	}
	return ""
}

func callerName(user, node, login string) string {
	if login == user || !loginName.MatchString(login) {
		return user + "@" + node
	}
	return user + "@" + node + " (" + login + ")"
}
