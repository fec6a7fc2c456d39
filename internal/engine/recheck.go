package engine

// Recheck has a service on this node looked at now, ahead of its schedule.
func (e *Engine) Recheck(service string) { e.services.Changed(service) }
