package yamlfile

// Shape is what a reader wants of a value.
type Shape string

// The shapes.
const (
	AsText     Shape = "text"
	AsName     Shape = "name"
	AsChoice   Shape = "choice"
	AsBool     Shape = "bool"
	AsInt      Shape = "int"
	AsDuration Shape = "duration"
	AsSize     Shape = "size"
	AsList     Shape = "list"
	// AsItem is a single value that stands for a list of one.
	AsItem Shape = "item"
	// AsTable is a map whose keys the user chooses, and AsMap one with known keys.
	AsTable Shape = "table"
	AsMap   Shape = "map"
	// These two follow the AsMap of the map that they are about.
	AsRequired   Shape = "required"
	AsExactlyOne Shape = "exactly-one"
)

// Reading is one thing that a reader has asked of a file.
type Reading struct {
	// Place is empty for the root. KeyPlace and ItemPlace give the others.
	Place string
	Shape Shape
	// Map names a map, and Serial tells apart those that the file really has. It is zero for one that is unset.
	Map    string
	Serial int
	// Words are the choices, or the keys.
	Words   []string
	Default string
	// Least and Most bound a number, and Least also the length of a list.
	Least, Most int
}

// KeyPlace is the place of a key in every map of that name.
func KeyPlace(name, key string) string { return name + "/" + key }

// ItemPlace is the place of what a list or a table holds.
func ItemPlace(place string) string { return place + "/*" }

// Observe has every reading reported from now on, so that a schema can be made from the reader itself.
func (f *File) Observe(observer func(Reading)) { f.observer = observer }

func (v Value) observe(r Reading) {
	if v.observed() {
		r.Place = v.place
		v.file.observer(r)
	}
}

func (v Value) observed() bool { return v.file != nil && v.file.observer != nil }

// inner returns a value that stands inside this one.
func (v Value) inner(n *node, key string, line int) Value {
	inner := Value{file: v.file, node: n, key: key, line: line}
	if v.observed() {
		inner.place = ItemPlace(v.place)
	}
	return inner
}

// shownIf leaves out a default that no file could give, and that only stands for "none".
func shownIf(valid bool, def string) string {
	if !valid {
		return ""
	}
	return def
}
