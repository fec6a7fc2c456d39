package reconfig

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"smd/internal/config"
)

// These tests walk every field of config.Config, so they fail for a new key
// or a new driver kind until each part of smd that must know of it does.

const (
	unexpanded  = "${node.name}"
	servicePath = "Groups.Services."
)

// fullConfig sets every field, with one entry in each list, and only the named field of Service as the driver.
func fullConfig(driverField string) *config.Config {
	cfg := &config.Config{}
	fill(reflect.ValueOf(cfg).Elem())
	cfg.Nodes[0].Name = "c0"
	cfg.Nodes[0].Witness = false
	service := &cfg.Groups[0].Services[0]
	service.Name = "s"
	service.Nodes[0] = "c0"
	for _, other := range driverFields() {
		if other != driverField {
			reflect.ValueOf(service).Elem().FieldByName(other).SetZero()
		}
	}
	return cfg
}

func driverFields() []string {
	var names []string
	for _, f := range reflect.VisibleFields(reflect.TypeFor[config.Service]()) {
		if f.Type.Implements(reflect.TypeFor[config.Driver]()) {
			names = append(names, f.Name)
		}
	}
	return names
}

func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	default:
		v.SetZero()
		change(v)
	}
}

// change gives a plain value another one.
func change(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(v.String() + unexpanded)
	case reflect.Bool:
		v.SetBool(!v.Bool())
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": textOf(v) + unexpanded}))
	default:
		v.SetInt(v.Int() + 1)
	}
}

func textOf(v reflect.Value) string {
	if table, ok := v.Interface().(map[string]string); ok {
		return table["key"]
	}
	return v.String()
}

// leaves finds a config's plain values, by paths such as Groups.Services.Exec.Dir.
func leaves(cfg *config.Config) map[string]reflect.Value {
	found := map[string]reflect.Value{}
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Invalid:
		case reflect.Pointer:
			walk(path, v.Elem())
		case reflect.Slice:
			walk(path, v.Index(0))
		case reflect.Struct:
			for i := range v.NumField() {
				if field := v.Type().Field(i); field.IsExported() && field.Name != "Source" {
					walk(path+"."+field.Name, v.Field(i))
				}
			}
		default:
			found[strings.TrimPrefix(path, ".")] = v
		}
	}
	walk("", reflect.ValueOf(cfg))
	return found
}

func under(path string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return path == p || strings.HasPrefix(path, p+".") })
}

func TestEveryDriverFieldIsADeclaredKind(t *testing.T) {
	var kinds []string
	for _, field := range driverFields() {
		kinds = append(kinds, fullConfig(field).Groups[0].Services[0].Kind())
	}
	if !slices.Equal(kinds, config.DriverKinds()) {
		t.Errorf("the fields %v of Service give the kinds %q, want %q", driverFields(), kinds, config.DriverKinds())
	}
}

func TestAnUnknownDriverIsNotTrustedToEnd(t *testing.T) {
	cfg := fullConfig("none")
	if !cfg.Dirty(cfg.Groups[0].Services[0].Domain) {
		t.Error("a domain with a service of an unknown kind may be taken over without proof")
	}
}

func TestAChangeToAnyKeyIsNamed(t *testing.T) {
	// Each service holds a copy of these, and is compared by that.
	copied := []string{"Groups.Name", "Groups.Mode", "Groups.Domain"}
	// This is a copy of the domain's.
	copied = append(copied, servicePath+"Nodes")
	for _, field := range driverFields() {
		old := fullConfig(field)
		for path := range leaves(old) {
			next := fullConfig(field)
			change(leaves(next)[path])
			steps := Diff(old, next, func(*config.Service) []string { return nil })
			if !under(path, copied...) && (len(steps) == 0 || steps[0].Name == "order") {
				t.Errorf("Diff does not notice a change to %s", path)
			}
		}
	}
}

func TestEveryKeyOfAServiceRestartsItOrIsTuning(t *testing.T) {
	tuning := []string{
		"Name", "Group", "Nodes", "Impact", "Needs", "After", "StartAfter", "StopAfter", "StartTimeout", "StopTimeout", "Health", "Restart", "Replica",
		"Exec.ReloadSignal", "IP.Announce", "OCF.Monitor", "OCF.Defaults", "OCF.PromoteTimeout", "OCF.DemoteTimeout", "LSB.Monitor",
	}
	for _, field := range driverFields() {
		old := fullConfig(field)
		for path := range leaves(old) {
			key, ofService := strings.CutPrefix(path, servicePath)
			if !ofService {
				continue
			}
			next := fullConfig(field)
			change(leaves(next)[path])
			restarts := old.Groups[0].Services[0].Fingerprint() != next.Groups[0].Services[0].Fingerprint()
			if restarts == under(key, tuning...) {
				t.Errorf("a change to %s restarts the service: %t; mend Fingerprint, or the list of tuning keys", key, restarts)
			}
		}
	}
}

func TestEveryTextTakesPerNodeValuesOrIsAName(t *testing.T) {
	literal := []string{
		"Cluster", "Domains.Name", "Domains.Nodes", "Domains.ApartFrom", "Groups.Name", "Groups.Mode", "Groups.Domain", "Hooks.Name", "Hooks.On", "Etcd.Prefix",
		"Nodes", // Parse fills in a node's own settings.
	}
	literalInService := []string{"Group", "Domain", "Impact", "Needs", "After", "StartAfter", "StopAfter", "Exec.Umask", "OCF.Provider", "OCF.Type"}
	for _, field := range driverFields() {
		written := fullConfig(field)
		for path, value := range leaves(written.ForNode("c0")) {
			exempt := under(path, literal...) || under(strings.TrimPrefix(path, servicePath), literalInService...)
			if !exempt && strings.Contains(textOf(value), unexpanded) {
				t.Errorf("ForNode does not fill in %s", path)
			}
		}
		if !reflect.DeepEqual(written, fullConfig(field)) {
			t.Errorf("ForNode changed the config that it was given, with the driver %s", field)
		}
	}
}
