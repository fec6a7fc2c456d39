package daemon

import (
	"cmp"
	"context"

	"smd/internal/api"
	"smd/internal/attribute"
	"smd/internal/services"
	"smd/internal/state"
)

// Attribute carries out an agent's use of an attribute.
func (d *daemon) Attribute(ctx context.Context, _ api.Caller, req api.AttributeRequest) (api.Attribute, error) {
	call := attribute.Call{
		Verb: attribute.Verb(req.Verb), Service: req.Service, Node: cmp.Or(req.Node, state.WholeCluster),
		Name: req.Name, Value: req.Value, UntilReboot: req.UntilReboot, Private: req.Private,
	}
	if req.Local {
		value, err := d.snapshot().Attributes().Do(call, &state.Change{})
		return api.Attribute{Value: value}, refusal(err)
	}
	if status := d.store.Status(); req.Hurry && !status.Quorum {
		return api.Attribute{}, api.Errorf(api.Unavailable, "%s has no quorum (%s)", d.Node, status.Reason)
	}
	stored, err := d.commands(ctx).Attribute(call)
	answer := api.Attribute{Value: stored.Value}
	if stored.Unsupported != nil {
		answer.Unsupported = stored.Unsupported.Error()
	}
	return answer, refusal(err)
}

// AgentView lists the controllers, with their roles in a service. It answers without quorum too.
func (d *daemon) AgentView(ctx context.Context, q api.AgentViewQuery) (api.AgentView, error) {
	s, current := d.recent(ctx)
	if _, err := services.Find(s.Config, q.Service); err != nil {
		return api.AgentView{}, refusal(err)
	}
	service, _ := s.Config.Service(q.Service)
	view := api.AgentView{Quorum: current, Members: []api.AgentMember{}}
	for _, m := range s.Attributes().Members(service) {
		view.Members = append(view.Members, api.AgentMember{Name: m.Name, Online: m.Online, Role: string(m.Role)})
	}
	return view, nil
}
