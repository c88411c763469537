package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/yamlfile"
)

// Keys is a loaded keys file. It never changes, so goroutines may share it.
type Keys struct {
	// Name and SHA256 identify the file that the keys came from.
	Name   string
	SHA256 [sha256.Size]byte

	byHash map[Hash]holder
	signOn []signOnEntry
}

type holder struct {
	Identity
	// agents are those of a dispatcher.
	agents   []string
	expires  *time.Time
	disabled bool
	pos      yamlfile.Pos
}

type keysFile struct {
	Pos     yamlfile.Pos `yaml:"-"`
	Version string       `yaml:"version"`

	Agents []struct {
		Pos   yamlfile.Pos `yaml:"-"`
		ID    string       `yaml:"agent_id,required"`
		Entry entry        `yaml:",inline"`
	} `yaml:"agents"`
	Reviewers []struct {
		Pos    yamlfile.Pos `yaml:"-"`
		ID     string       `yaml:"reviewer_id,required"`
		Groups []string     `yaml:"groups"`
		Entry  entry        `yaml:",inline"`
	} `yaml:"reviewers"`
	Auditors []struct {
		Pos   yamlfile.Pos `yaml:"-"`
		ID    string       `yaml:"auditor_id,required"`
		Entry entry        `yaml:",inline"`
	} `yaml:"auditors"`
	Dispatchers []dispatcherEntry `yaml:"dispatchers"`
	SignOn      []signOnEntry     `yaml:"single_sign_on"`
}

type entry struct {
	Tenant    *string    `yaml:"tenant"`
	KeySHA256 string     `yaml:"key_sha256,required"`
	Expires   *time.Time `yaml:"expires"`
	Disabled  bool       `yaml:"disabled"`
	// Groups is set by the entry of a reviewer.
	Groups Groups `yaml:"-"`
}

// ParseKeys reads a keys file. Errors start with name, line and column.
func ParseKeys(name string, data []byte) (*Keys, error) {
	var file keysFile
	if err := yamlfile.Decode(name, data, &file); err != nil {
		return nil, err
	}
	if file.Version != "" && file.Version != "1" {
		return nil, file.Pos.Key("version").Errorf("this Statelock reads version 1 of the keys file; upgrade it")
	}
	keys := &Keys{Name: name, SHA256: sha256.Sum256(data), byHash: map[Hash]holder{}}
	var errs []error
	for _, e := range file.Agents {
		errs = append(errs, keys.add(Agent, e.ID, e.Entry, e.Pos))
	}
	for _, e := range file.Reviewers {
		e.Entry.Groups = GroupsOf(e.Groups...)
		errs = append(errs, checkGroups(e.Pos.Key("groups"), e.Groups...), keys.add(Reviewer, e.ID, e.Entry, e.Pos))
	}
	for _, e := range file.Auditors {
		errs = append(errs, keys.add(Auditor, e.ID, e.Entry, e.Pos))
	}
	for _, e := range file.Dispatchers {
		errs = append(errs, keys.addDispatcher(e))
	}
	for _, e := range file.SignOn {
		errs, keys.signOn = append(errs, e.check()), append(keys.signOn, e)
	}
	if err := yamlfile.Join(errs...); err != nil {
		return nil, err
	}
	return keys, nil
}

func (k *Keys) add(role Role, id string, e entry, pos yamlfile.Pos, agents ...string) error {
	who := Identity{Role: role, ID: id, Tenant: DefaultTenant, Groups: e.Groups}
	if e.Tenant != nil {
		who.Tenant = *e.Tenant
	}
	if strings.TrimSpace(who.ID) == "" {
		return pos.Key(role.IDKey()).Errorf("%s is empty", role.IDKey())
	}
	if strings.TrimSpace(who.Tenant) == "" {
		return pos.Key("tenant").Errorf("tenant is empty; leave it out to get %q", DefaultTenant)
	}
	// The message leaves the value out, as it may be the key itself.
	at := pos.Key("key_sha256")
	digest, err := hex.DecodeString(e.KeySHA256)
	if err != nil || len(digest) != len(Hash{}) {
		return at.Errorf("key_sha256 must be the 64 hex digits that `statelock hash-key` prints for the key")
	}
	if first, ok := k.byHash[Hash(digest)]; ok {
		return at.Errorf("line %d has the same key; each entry needs its own", first.pos.Line)
	}
	k.byHash[Hash(digest)] = holder{Identity: who, agents: agents, expires: e.Expires, disabled: e.Disabled, pos: at}
	return nil
}

// Authenticate returns who holds key, if it is valid at now and has the role. The
// error is for the operator's log, not for the caller, and never holds the key.
func (k *Keys) Authenticate(key string, role Role, now time.Time) (Identity, error) {
	h, known := k.byHash[HashKey(key)]
	switch {
	case key == "":
		return Identity{}, errors.New("no key was sent")
	case !known:
		return Identity{}, errors.New("the key is not in the keys file as it was last loaded")
	case h.Role != role:
		return Identity{}, fmt.Errorf("the key of %s is under %s, not %s", h.ID, h.Role.Section(), role.Section())
	case h.disabled:
		return Identity{}, fmt.Errorf("the key of %s is disabled", h.ID)
	case h.expires != nil && !now.Before(*h.expires):
		return Identity{}, fmt.Errorf("the key of %s expired at %s", h.ID, h.expires.Format(time.RFC3339))
	}
	return h.Identity, nil
}

// Empty reports whether the file has no entry, not even a disabled one.
func (k *Keys) Empty() bool { return len(k.byHash) == 0 }

// Tenants lists those that have a key, or a group that signs on.
func (k *Keys) Tenants() (tenants []string) {
	for _, h := range k.byHash {
		tenants = append(tenants, h.Tenant)
	}
	for _, e := range k.signOn {
		tenants = append(tenants, e.tenant())
	}
	return slices.Compact(slices.Sorted(slices.Values(tenants)))
}

// TenantsOf lists the tenants in which a key of one of the roles, even a disabled one, opens an agent's sessions.
func (k *Keys) TenantsOf(agentID string, roles ...Role) (tenants []string) {
	for _, h := range k.byHash {
		if h.actsFor(agentID) && slices.Contains(roles, h.Role) {
			tenants = append(tenants, h.Tenant)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tenants)))
}
