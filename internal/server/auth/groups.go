package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

// Groups holds the names of a person's groups, a line each, so that an Identity can be compared.
type Groups string

// GroupsOf returns the groups with these names.
func GroupsOf(names ...string) Groups { return Groups(strings.Join(names, "\n")) }

// List returns their names.
func (g Groups) List() []string {
	return strings.FieldsFunc(string(g), func(r rune) bool { return r == '\n' })
}

// A signOnEntry gives a role in a tenant to the members of one of the identity provider's groups.
type signOnEntry struct {
	Pos    yamlfile.Pos `yaml:"-"`
	Group  string       `yaml:"group,required"`
	Role   string       `yaml:"role,required"`
	Tenant *string      `yaml:"tenant"`
}

func (e signOnEntry) tenant() string {
	if e.Tenant == nil {
		return DefaultTenant
	}
	return *e.Tenant
}

func (e signOnEntry) check() error {
	switch {
	case Role(e.Role) != Reviewer && Role(e.Role) != Auditor:
		return e.Pos.Key("role").Errorf("role must be reviewer or auditor")
	case strings.TrimSpace(e.tenant()) == "":
		return e.Pos.Key("tenant").Errorf("tenant is empty; leave it out to get %q", DefaultTenant)
	}
	return checkGroups(e.Pos.Key("group"), e.Group)
}

func checkGroups(at yamlfile.Pos, names ...string) error {
	if slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" || strings.Contains(name, "\n") }) {
		return at.Errorf("a group's name is one line, and not empty")
	}
	return nil
}

// SignOn returns who a person is in a role, given the groups that the provider vouches for. The first entry that
// fits gives the tenant. They keep only the groups that have the role in that tenant.
func (k *Keys) SignOn(role Role, id, subject string, groups []string) (Identity, error) {
	who := Identity{Role: role, ID: id, Subject: subject}
	var kept []string
	for _, e := range k.signOn {
		if Role(e.Role) == role && slices.Contains(groups, e.Group) && (kept == nil || e.tenant() == who.Tenant) {
			who.Tenant, kept = e.tenant(), append(kept, e.Group)
		}
	}
	if who.Groups = GroupsOf(kept...); kept == nil {
		return Identity{}, fmt.Errorf("%s is in no group that the keys file's single_sign_on gives the role %s", id, role)
	}
	return who, nil
}
