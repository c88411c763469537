package network

import "context"

// whileWanted returns a context that ends when the page gives a paused request up.
func (m *Monitor) whileWanted(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(m.ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.origins[r.NetworkID]; o != nil {
		o.givenUp = cancel
	}
	return ctx, cancel
}
