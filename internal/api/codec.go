package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"smd/internal/text/textfile"
)

// MaxBody bounds a request's body. The largest one carries a config file.
const MaxBody = 8 << 20

const (
	watchParam = "watch"
	jobHeader  = "Smd-Job"
)

// decodeRequest fills the struct that into points to.
func decodeRequest(r *http.Request, into any) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Errorf(Invalid, "cannot read the query: %v", err)
	}
	if r.Method == http.MethodGet {
		query.Del(watchParam)
		return decodeQuery(query, into)
	}
	// Ignoring ?dry_run=true would make a real change.
	if len(query) > 0 {
		return Errorf(Invalid, "%s takes its arguments as a JSON body, not as a query", r.URL.Path)
	}
	return decodeBody(r.Body, into)
}

func decodeBody(body io.Reader, into any) error {
	data, err := io.ReadAll(io.LimitReader(body, MaxBody+1))
	switch {
	case err != nil:
		return Errorf(Invalid, "cannot read the request: %v", err)
	case len(data) > MaxBody:
		return Errorf(Invalid, "the request is larger than %d MiB", MaxBody>>20)
	}
	data = []byte(strings.TrimSpace(textfile.Decode(data)))
	if len(data) == 0 || data[0] != '{' {
		return Errorf(Invalid, "the request must be a JSON object; send {} for the defaults")
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(into); err != nil {
		return Errorf(Invalid, "cannot read the request: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return Errorf(Invalid, "the request has text after its JSON object")
	}
	return nil
}

func decodeQuery(query url.Values, into any) error {
	v := reflect.ValueOf(into).Elem()
	known := map[string]reflect.Value{}
	for _, f := range jsonFields(v.Type()) {
		known[f.name] = v.FieldByIndex(f.Index)
	}
	for name, values := range query {
		field, ok := known[name]
		if !ok {
			return Errorf(Invalid, "unknown parameter %.40q", name)
		}
		if len(values) > 1 {
			return Errorf(Invalid, "parameter %q is given %d times", name, len(values))
		}
		if !setScalar(field, values[0]) {
			return Errorf(Invalid, "parameter %q is %.40q, which is not a valid %s", name, values[0], field.Kind())
		}
	}
	return nil
}

func setScalar(field reflect.Value, text string) bool {
	switch {
	case field.Kind() == reflect.String:
		field.SetString(text)
		return true
	case field.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		field.SetBool(b)
		return err == nil
	case field.CanInt():
		n, err := strconv.ParseInt(text, 10, field.Type().Bits())
		field.SetInt(n)
		return err == nil && n >= 0
	case field.CanUint():
		n, err := strconv.ParseUint(text, 10, field.Type().Bits())
		field.SetUint(n)
		return err == nil
	}
	return false
}

func encodeQuery(req any) url.Values {
	v := reflect.ValueOf(req)
	query := url.Values{}
	for _, f := range jsonFields(v.Type()) {
		if field := v.FieldByIndex(f.Index); !field.IsZero() {
			query.Set(f.name, fmt.Sprint(field.Interface()))
		}
	}
	return query
}

type jsonField struct {
	reflect.StructField
	name string
}

// jsonFields lists the fields of a struct as encoding/json sees them.
func jsonFields(t reflect.Type) []jsonField {
	var fields []jsonField
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" || (f.Anonymous && name == "") {
			continue
		}
		if name == "" {
			name = f.Name
		}
		fields = append(fields, jsonField{f, name})
	}
	return fields
}
