package api

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

type object = map[string]any

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	d := describer{t: t, comments: comments(t), schemas: object{}}
	paths := map[string]object{}
	for _, rt := range routes {
		if paths[rt.path] == nil {
			paths[rt.path] = object{}
		}
		if paths[rt.path][strings.ToLower(rt.method)] != nil {
			t.Errorf("%s %s is in the table twice", rt.method, rt.path)
		}
		paths[rt.path][strings.ToLower(rt.method)] = d.operation(rt)
	}
	text, err := json.MarshalIndent(object{
		"openapi": "3.1.0", "paths": paths, "components": object{"schemas": d.schemas},
		"info": object{"title": "smd", "version": "1", "description": "HTTP and JSON on the daemon's unix socket. See reference/api.md."},
	}, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Golden(t, "../../docs/openapi.json", string(text)+"\n", *update)
}

type describer struct {
	t        *testing.T
	comments map[string]string
	schemas  object
}

func (d describer) operation(rt *route) object {
	content := func(t reflect.Type) object { return object{"application/json": object{"schema": d.schema(t)}} }
	op := object{
		"summary":     rt.summary,
		"operationId": strings.ToLower(rt.method) + strings.NewReplacer("/v1", "", "/", "_", "-", "_").Replace(rt.path),
		"responses": object{
			"200":     object{"description": "Done.", "content": content(rt.response)},
			"default": object{"description": "Failed or refused.", "content": content(reflect.TypeFor[Error]())},
		},
	}
	parameter := func(name, in, about string, schema object) object {
		return object{"name": name, "in": in, "description": about, "schema": schema}
	}
	if rt.method == http.MethodPost {
		op["requestBody"] = object{"required": true, "content": content(rt.request)}
		op["parameters"] = []object{
			parameter(jobHeader, "header", "The caller's SMD_JOB, if it runs inside a job.", object{"type": "string"}),
			parameter(loginHeader, "header", "The login user behind sudo, for the history.", object{"type": "string"}),
		}
		return op
	}
	var parameters []object
	for _, f := range jsonFields(rt.request) {
		if !setScalar(reflect.New(f.Type).Elem(), "1") {
			d.t.Errorf("GET %s: a query cannot carry %s, which is a %s", rt.path, f.name, f.Type)
		}
		parameters = append(parameters, parameter(f.name, "query", d.comment(rt.request, f), d.fieldSchema(rt.request, f)))
	}
	op["parameters"] = append(parameters, parameter(watchParam, "query", "Send the answer again at each change, one a line (application/x-ndjson).", object{"type": "boolean"}))
	return op
}

func (d describer) schema(t reflect.Type) object {
	switch v := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t.Kind() == reflect.Pointer:
		return d.schema(t.Elem())
	case t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Kind() == reflect.Interface:
		return object{}
	case t.Kind() == reflect.String:
		return object{"type": "string"}
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case v.CanInt() || v.CanUint():
		return object{"type": "integer"}
	case v.CanFloat():
		return object{"type": "number"}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string", "contentEncoding": "base64"}
	case t.Kind() == reflect.Slice:
		return object{"type": []string{"array", "null"}, "items": d.schema(t.Elem())}
	case t.Kind() == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": d.schema(t.Elem())}
	}
	if d.schemas[t.Name()] == nil {
		properties := object{}
		d.schemas[t.Name()] = d.about(object{"type": "object", "properties": properties}, d.comments[t.Name()])
		for _, f := range jsonFields(t) {
			properties[f.name] = d.about(d.fieldSchema(t, f), d.comment(t, f))
		}
	}
	return object{"$ref": "#/components/schemas/" + t.Name()}
}

func (d describer) about(schema object, description string) object {
	if description != "" {
		schema["description"] = description
	}
	return schema
}

// comment gives a field's comment under the field's name in JSON.
func (d describer) comment(t reflect.Type, f jsonField) string {
	if len(f.Index) > 1 { // the field is an embedded struct's
		t = t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
	}
	if rest, ok := strings.CutPrefix(d.comments[t.Name()+"."+f.Name], f.Name+" "); ok {
		return f.name + " " + rest
	}
	return d.comments[t.Name()+"."+f.Name]
}

// comments maps Type and Type.Field to their comments in this package.
func comments(t *testing.T) map[string]string {
	found := map[string]string{}
	flat := func(c *ast.CommentGroup) string { return strings.Join(strings.Fields(c.Text()), " ") }
	for _, decl := range declarations(t, ".") {
		if decl.Tok != token.TYPE {
			continue
		}
		spec := decl.Specs[0].(*ast.TypeSpec)
		found[spec.Name.Name] = flat(decl.Doc)
		for node := range ast.Preorder(spec.Type) {
			if field, ok := node.(*ast.Field); ok && len(field.Names) > 0 {
				found[spec.Name.Name+"."+field.Names[0].Name] = flat(field.Doc)
			}
		}
	}
	return found
}

// declarations parses a package without its tests, and returns all that it declares but functions.
func declarations(t *testing.T, dir string) []*ast.GenDecl {
	var found []*ast.GenDecl
	files, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is well formed
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				found = append(found, decl)
			}
		}
	}
	return found
}
