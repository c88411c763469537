package auth

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

type dispatcherEntry struct {
	Pos    yamlfile.Pos `yaml:"-"`
	ID     string       `yaml:"dispatcher_id,required"`
	Agents []string     `yaml:"for,required"`
	Entry  entry        `yaml:",inline"`
}

func (k *Keys) addDispatcher(e dispatcherEntry) error {
	if len(e.Agents) == 0 || slices.ContainsFunc(e.Agents, func(id string) bool { return strings.TrimSpace(id) == "" }) {
		return e.Pos.Key("for").Errorf(`"for" must list the agents whose sessions this key may open, such as [ap_agent]`)
	}
	return k.add(Dispatcher, e.ID, e.Entry, e.Pos, e.Agents...)
}

// actsFor reports whether the key is an agent's own, or that of its dispatcher.
func (h holder) actsFor(agentID string) bool {
	return h.Role == Agent && h.ID == agentID || slices.Contains(h.agents, agentID)
}

// Dispatched lists the agents of a dispatcher's key. The caller must not change the list.
func (k *Keys) Dispatched(key string) []string { return k.byHash[HashKey(key)].agents }
