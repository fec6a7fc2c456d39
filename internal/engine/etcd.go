package engine

// EtcdLeaderChanged moves the session to a lease that etcd's last leader does not know.
// One that was only frozen finds all its leases overdue when it wakes, and etcd 3.4
// lets it revoke them through its successor, however well they were renewed there.
func (e *Engine) EtcdLeaderChanged() {
	e.queue(func() {
		if holder := e.session.holder; holder != nil {
			holder.Outdate()
		}
		if e.calls.fresh {
			e.locate(e.view.Rev) // the new leader may have been forced to go on alone
		}
	})
}
