// Package logins keeps saved sessions: a browser's cookies, site storage and passkeys, encrypted,
// so that an agent can start logged in without ever holding them. Begin with Vault.
package logins

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// An Owner is the agent to which logins belong.
type Owner struct{ Tenant, Agent string }

// Storage holds sealed logins. It must be safe for concurrent use.
type Storage interface {
	// Get returns nil if there is no login of that name.
	Get(ctx context.Context, owner Owner, name string) ([]byte, error)
	// Update stores what change makes of the current login, which is nil if there is none.
	// No other update or deletion comes in between. Whatever fails, and whenever,
	// the whole of the old login or the whole of the new one remains.
	Update(ctx context.Context, owner Owner, name string, change func(current []byte) ([]byte, error)) error
	// Delete reports whether there was a login of that name.
	Delete(ctx context.Context, owner Owner, name string) (bool, error)
	// List returns the names in order.
	List(ctx context.Context, owner Owner) ([]string, error)
}

// A sharedStorage also knows of the saves that other servers have under way.
type sharedStorage interface {
	announceSave(owner Owner) (done func())
	awaitSaves(ctx context.Context, owner Owner)
}

var (
	// ErrName says what a name must be like.
	ErrName = errors.New("a saved session's name has 1 to 80 letters, digits and characters among . _ -")
	// ErrSealed reports a login that cannot be opened. It is left as it is.
	ErrSealed = errors.New("the saved session cannot be decrypted: restore the key that it was saved with, or delete it")

	errLater   = errors.New("the saved session is in the format of a later Statelock; upgrade this one")
	errDeleted = errors.New("the saved session was deleted while this session ran")
	nameForm   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,80}$`)
)

const (
	// header begins each sealed login, and names the version of its format.
	header = magic + "1\n"
	// passkeyHeader takes its place in one with passkeys, which a reader of version 1 would drop as it saves.
	passkeyHeader = magic + "2\n"
	magic         = "statelock-login-"
	maxBytes      = 64 << 20
)

// A Vault encrypts logins on their way into a Storage. It is safe for concurrent use.
type Vault struct {
	storage Storage
	cipher  cipher.AEAD

	mu sync.Mutex // guards ending
	// ending holds a channel for each session that has ended and has yet to save.
	ending map[chan struct{}]Owner
}

// NewVault returns a vault that encrypts with AES-256-GCM.
func NewVault(storage Storage, key Key) *Vault {
	// Neither fails with a key of this size.
	block, _ := aes.NewCipher(key[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return &Vault{storage: storage, cipher: gcm, ending: map[chan struct{}]Owner{}}
}

// List returns the names of an owner's logins.
func (v *Vault) List(ctx context.Context, owner Owner) ([]string, error) {
	v.awaitSaves(ctx, owner)
	return v.storage.List(ctx, owner)
}

// Delete removes a login, and reports whether there was one.
func (v *Vault) Delete(ctx context.Context, owner Owner, name string) (bool, error) {
	if !nameForm.MatchString(name) {
		return false, ErrName
	}
	v.awaitSaves(ctx, owner)
	return v.storage.Delete(ctx, owner, name)
}

// awaitSaves lets an agent that has just closed its browser find what that saved.
func (v *Vault) awaitSaves(ctx context.Context, owner Owner) {
	var saves []chan struct{}
	v.mu.Lock()
	for saved, whose := range v.ending {
		if whose == owner {
			saves = append(saves, saved)
		}
	}
	v.mu.Unlock()
	for _, saved := range saves {
		select {
		case <-saved:
		case <-ctx.Done():
		}
	}
	if shared, ok := v.storage.(sharedStorage); ok {
		shared.awaitSaves(ctx, owner)
	}
}

// A Login is one session's use of a saved session, which need not exist yet.
type Login struct {
	Name string
	// Saves is set when the session is to update it.
	Saves bool
	// Replaces has it start from nothing, and keep nothing of what was stored.
	Replaces bool

	vault *Vault
	owner Owner
	// loaded is nil if there was none.
	loaded *State
	// kept is the loaded state with the changes that Keep was given.
	kept State
}

// Login names a saved session for one session.
func (v *Vault) Login(owner Owner, name string, saves bool) *Login {
	return &Login{Name: name, Saves: saves, vault: v, owner: owner}
}

// CheckName fails with ErrName for what cannot name a saved session.
func CheckName(name string) error {
	if !nameForm.MatchString(name) {
		return ErrName
	}
	return nil
}

// Load returns the stored state, which is empty if there is none yet.
func (l *Login) Load(ctx context.Context) (State, error) {
	if err := CheckName(l.Name); err != nil || l.Replaces {
		return State{}, err
	}
	l.vault.awaitSaves(ctx, l.owner)
	sealed, err := l.vault.storage.Get(ctx, l.owner, l.Name)
	if err != nil || sealed == nil {
		return State{}, err
	}
	state, err := l.open(sealed)
	if err == nil {
		l.loaded, l.kept = &state, state
	}
	return state, err
}

// Ending says that Save may be about to be called. Until done is, the owner's other calls wait.
func (l *Login) Ending() (done func()) {
	v, saved := l.vault, make(chan struct{})
	v.mu.Lock()
	v.ending[saved] = l.owner
	v.mu.Unlock()
	announced := func() {}
	if shared, ok := v.storage.(sharedStorage); ok {
		announced = shared.announceSave(l.owner)
	}
	return func() {
		announced()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.ending, saved)
		close(saved)
	}
}

// Keep notes what a browser context has made of the loaded state. Where two contexts have changed
// one thing, the later call wins. A site that the state leaves out stays as it is.
func (l *Login) Keep(state State) {
	var loaded State
	if l.loaded != nil {
		loaded = *l.loaded
	}
	l.kept = l.kept.with(loaded, state)
}

// Save stores the changes that were kept, so it undoes nothing that another session has saved meanwhile.
func (l *Login) Save(ctx context.Context) error {
	return l.vault.storage.Update(ctx, l.owner, l.Name, func(sealed []byte) (_ []byte, err error) {
		var stored, loaded State
		if l.loaded != nil {
			if loaded = *l.loaded; sealed == nil {
				return nil, errDeleted
			}
		}
		if sealed != nil && !l.Replaces {
			if stored, err = l.open(sealed); err != nil {
				return nil, err
			}
		}
		stored = stored.with(loaded, l.kept)
		stored.Sites = slices.DeleteFunc(stored.Sites, func(site Site) bool { return len(site.Items) == 0 })
		return l.seal(stored)
	})
}

// binding is authenticated with the content, so a copy under another owner or name does not open.
func (l *Login) binding(header string) []byte {
	return fmt.Appendf(nil, "%s%x %x %x", header, l.owner.Tenant, l.owner.Agent, l.Name)
}

func (l *Login) seal(state State) ([]byte, error) {
	plain, err := json.Marshal(state, lenient, json.Deterministic(true))
	if err != nil {
		return nil, err
	} else if len(plain) > maxBytes {
		return nil, errors.New("the browser's cookies and storage take more than 64 MiB")
	}
	version := header
	if len(state.Passkeys) > 0 {
		version = passkeyHeader
	}
	return l.vault.cipher.Seal([]byte(version), nil, plain, l.binding(version)), nil
}

func (l *Login) open(sealed []byte) (state State, err error) {
	version := header
	if bytes.HasPrefix(sealed, []byte(passkeyHeader)) {
		version = passkeyHeader
	}
	sealed, known := bytes.CutPrefix(sealed, []byte(version))
	if !known && bytes.HasPrefix(sealed, []byte(magic)) {
		return State{}, errLater
	}
	plain, err := l.vault.cipher.Open(nil, nil, sealed, l.binding(version))
	if !known || err != nil {
		return State{}, ErrSealed
	}
	err = json.Unmarshal(plain, &state, lenient)
	return state, err
}
