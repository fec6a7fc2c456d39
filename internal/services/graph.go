// Package services decides what to start and stop on one node, and in what
// order. It is pure: the guard's drivers do the work.
//
// Plan works on the dependency graph alone. Supervisor feeds it with what is
// known and wanted of each service, and turns its decisions into actions.
package services

import (
	"slices"

	"smd/internal/config"
)

// Vertex is one thing that can be up. A promotable service is two: started, and promoted.
type Vertex struct {
	Service *config.Service
	// Promotion marks the second vertex of a promotable service.
	Promotion bool
	// Needs must be up while this vertex is.
	Needs []int
	// StartAfter come up first, if they are coming up at all.
	StartAfter []int
	// StopAfter go down first, if they are going down at all.
	StopAfter []int
}

// Exclusive reports whether the vertex may be up on the active alone.
func (v Vertex) Exclusive() bool {
	return v.Service.Domain != "" && v.Promotion == v.Service.Promotable()
}

// Graph is the services of a node with their dependencies.
type Graph struct {
	Vertices []Vertex
	// order has each vertex after all that it needs or starts after.
	order []int
	// base is each service's first vertex, and top its last. They differ if it is promotable.
	base, top map[string]int
}

// NewGraph links services. It ignores an edge to a service that is not listed.
func NewGraph(services []*config.Service) *Graph {
	g := &Graph{base: map[string]int{}, top: map[string]int{}}
	for _, s := range services {
		g.base[s.Name] = len(g.Vertices)
		g.Vertices = append(g.Vertices, Vertex{Service: s})
		if s.Promotable() {
			g.Vertices = append(g.Vertices, Vertex{Service: s, Promotion: true})
		}
		g.top[s.Name] = len(g.Vertices) - 1
	}
	for _, s := range services {
		g.link(s)
	}
	g.sort()
	return g
}

// Find returns a service's first and last vertex.
func (g *Graph) Find(service string) (base, top int) { return g.base[service], g.top[service] }

func (g *Graph) link(s *config.Service) {
	need := func(from, to int) {
		g.Vertices[from].Needs = append(g.Vertices[from].Needs, to)
		g.Vertices[to].StopAfter = append(g.Vertices[to].StopAfter, from)
	}
	if s.Promotable() {
		need(g.top[s.Name], g.base[s.Name])
	}
	g.each(s, s.Needs, need)
	g.each(s, slices.Concat(s.After, s.StartAfter), func(from, to int) {
		g.Vertices[from].StartAfter = append(g.Vertices[from].StartAfter, to)
	})
	g.each(s, s.After, func(from, to int) {
		g.Vertices[to].StopAfter = append(g.Vertices[to].StopAfter, from)
	})
	g.each(s, s.StopAfter, func(_, to int) {
		from := g.top[s.Name]
		g.Vertices[from].StopAfter = append(g.Vertices[from].StopAfter, to)
	})
}

// each visits the edges from s to the named services. An edge ends at the other
// service's last vertex. If that is up on the active alone, the edge begins at
// s's last vertex, so that s can still run as a standby. Otherwise it begins at s's first.
func (g *Graph) each(s *config.Service, names []string, visit func(from, to int)) {
	for _, name := range names {
		to, ok := g.top[name]
		if !ok {
			continue
		}
		if g.Vertices[to].Exclusive() {
			visit(g.top[s.Name], to)
		} else {
			visit(g.base[s.Name], to)
		}
	}
}

func (g *Graph) sort() {
	seen := make([]bool, len(g.Vertices))
	var visit func(int)
	visit = func(i int) {
		if seen[i] {
			return
		}
		seen[i] = true
		for _, j := range slices.Concat(g.Vertices[i].Needs, g.Vertices[i].StartAfter) {
			visit(j)
		}
		g.order = append(g.order, i)
	}
	for i := range g.Vertices {
		visit(i)
	}
}
