package server

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

// A principal is whoever may open an agent's sessions and read of them: the agent, or a dispatcher of its.
type principal struct {
	auth.Identity
	// agents is nil with authentication off, when the caller may be any agent and any dispatcher.
	agents []string
}

// requirePrincipal answers 401 itself.
func requirePrincipal(s *Server, w http.ResponseWriter, r *http.Request) (principal, bool) {
	if s.authOff() {
		return principal{Identity: auth.Identity{Role: auth.Dispatcher, Tenant: auth.DefaultTenant}}, true
	}
	keys := s.Files().Keys
	if agents := keys.Dispatched(bearerKey(r)); agents != nil {
		dispatcher, err := keys.Authenticate(bearerKey(r), auth.Dispatcher, s.now())
		if err != nil {
			s.refuseKey(w, r, err)
		}
		return principal{dispatcher, agents}, err == nil
	}
	agent, ok := s.requireAgent(w, r)
	return principal{agent, []string{agent.ID}}, ok
}

func (p principal) actsFor(tenant, agentID string) bool {
	return p.agents == nil || p.Tenant == tenant && slices.Contains(p.agents, agentID)
}

// A denial is why POST /sessions gives no session.
type denial struct {
	status int
	detail string
}

// grant returns what a request for a session would be granted, but for its id, key and lifetime.
func (p principal) grant(request SessionRequest, policies *policy.Set) (auth.Grant, *denial) {
	deny := func(status int, detail string) (auth.Grant, *denial) { return auth.Grant{}, &denial{status, detail} }
	id := request.AgentID
	if len(p.agents) == 1 {
		id = cmp.Or(id, p.agents[0])
	}
	task, badTask := policy.ParseTask(request.Task)
	rules, hasPolicy := policies.Agent(id)
	switch {
	case id == "" && p.agents == nil:
		return deny(http.StatusUnprocessableEntity, "with authentication off, the body must name an agent_id")
	case id == "":
		return deny(http.StatusUnprocessableEntity, "this key is for several agents, so the body must name an agent_id")
	case !p.actsFor(p.Tenant, id) && p.Role == auth.Agent:
		return deny(http.StatusForbidden, "agent_id is not the agent that holds this key")
	case !p.actsFor(p.Tenant, id):
		return deny(http.StatusForbidden, fmt.Sprintf(`the agent %.100q is not under "for" in this dispatcher's key`, id))
	case p.Role == auth.Agent && (task != nil || badTask != nil):
		return deny(http.StatusForbidden, "an agent may not choose its task; use a key from `statelock keygen --dispatcher ID --for "+id+"`")
	case !hasPolicy:
		return deny(http.StatusForbidden, notRegistered(id))
	case badTask != nil:
		return deny(http.StatusUnprocessableEntity, badTask.Error())
	}
	if err := rules.CheckTask(task); err != nil {
		return deny(http.StatusUnprocessableEntity, err.Error())
	}
	grant := auth.Grant{Agent: auth.Identity{Role: auth.Agent, ID: id, Tenant: p.Tenant}, Task: string(task.JSON())}
	if p.Role == auth.Dispatcher {
		grant.Dispatcher = p.ID
	}
	return grant, nil
}

// refuseTaskless answers a handshake on the header route, and reports true, if its agent needs a task, which that route cannot give.
func refuseTaskless(s *Server, w http.ResponseWriter, r *http.Request) bool {
	agent, err := s.identify(r)
	rules, hasPolicy := s.Files().Policies.Agent(cmp.Or(agent.ID, namedAgent(r)))
	if r.PathValue("token") != "" || err != nil || !hasPolicy {
		return false
	}
	if err = rules.CheckTask(nil); err != nil {
		s.log.Warn("refused a connection", "cause", err, "remote", r.RemoteAddr)
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	}
	return err != nil
}
