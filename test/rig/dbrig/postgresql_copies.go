package dbrig

import (
	"context"
	"fmt"
	"slices"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

// Current reports whether smd, as one node sees it, holds another's copy current.
func (s *PostgreSQLSite) Current(asked, n *rig.Node) bool {
	s.tb.Helper()
	copies, err := copiesAt(asked)
	if err != nil {
		s.tb.Fatal(err)
	}
	return slices.ContainsFunc(copies, func(c api.Copy) bool { return c.Node == n.Name && c.Current })
}

// AwaitCurrent waits until each of the nodes has a current copy that is the primary, or that commits wait for.
func (s *PostgreSQLSite) AwaitCurrent(nodes ...*rig.Node) {
	s.tb.Helper()
	s.Eventually(fmt.Sprintf("the copies on %v are current", nodes), func() bool {
		copies, _ := copiesAt(nodes[0])
		i := slices.IndexFunc(copies, func(c api.Copy) bool { return c.Role == "primary" && !c.Unconfirmed })
		if i < 0 {
			return false
		}
		primary := s.Node(copies[i].Node)
		for _, n := range nodes {
			if !slices.ContainsFunc(copies, func(c api.Copy) bool { return c.Node == n.Name && c.Current }) {
				return false
			}
			query := "SELECT sync_state FROM pg_stat_replication WHERE application_name = '" + n.Name + "'"
			if n != primary && s.TrySQL(primary, query).Stdout != "sync\n" {
				return false
			}
		}
		return true
	})
}

func copiesAt(n *rig.Node) ([]api.Copy, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return n.API.Copies(ctx)
}
