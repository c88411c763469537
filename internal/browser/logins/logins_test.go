package logins

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"
)

var (
	owner = Owner{"acme", "payer"}
	bank  = Place{Origin: "https://bank.example"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// state has cookies given as name, value, name, value, and the same items at the bank.
func state(pairs ...string) State {
	s := State{Sites: []Site{{bank, map[string]string{}}}}
	for pair := range slices.Chunk(pairs, 2) {
		s.Cookies = append(s.Cookies, Cookie{Name: pair[0], Value: pair[1], Domain: "bank.example", Path: "/", Expires: -1})
		s.Sites[0].Items[pair[0]] = pair[1]
	}
	return s
}

func begin(t *testing.T, v *Vault) *Login {
	l := v.Login(owner, "bank", true)
	must(l.Load(t.Context()))
	return l
}

func save(t *testing.T, l *Login, s State) {
	t.Helper()
	l.Keep(s)
	if err := l.Save(t.Context()); err != nil {
		t.Error(err)
	}
}

func expect(t *testing.T, v *Vault, want State) {
	t.Helper()
	if got, err := v.Login(owner, "bank", false).Load(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestALoginOpensOnlyWithItsKeyOwnerAndName(t *testing.T) {
	folder := Folder(t.TempDir())
	v := NewVault(folder, Key{1})
	stranger := begin(t, NewVault(folder, Key{2}))
	save(t, begin(t, v), state("sid", "cookie-value"))
	sealed := must(folder.Get(t.Context(), owner, "bank"))
	if bytes.Contains(sealed, []byte("cookie-value")) {
		t.Error("the file is not encrypted")
	}
	if err := stranger.Save(t.Context()); !errors.Is(err, ErrSealed) {
		t.Errorf("saving with another key: %v", err)
	}
	for _, l := range []*Login{
		v.Login(Owner{"other", "payer"}, "bank", true), v.Login(Owner{"acme", "other"}, "bank", true),
		v.Login(Owner{"acmep", "ayer"}, "bank", true), v.Login(owner, "Bank", true), v.Login(owner, "..", true), stranger,
	} {
		must(0, folder.Update(t.Context(), l.owner, l.Name, func([]byte) ([]byte, error) { return sealed, nil }))
		if _, err := l.Load(t.Context()); !errors.Is(err, ErrSealed) {
			t.Errorf("%v %s: %v", l.owner, l.Name, err)
		}
	}
	expect(t, v, state("sid", "cookie-value"))
	if names := must(v.List(t.Context(), owner)); !slices.Equal(names, []string{"..", "Bank", "bank"}) {
		t.Error(names)
	}
}

func TestAWriteThatIsCutOffCostsNothing(t *testing.T) {
	folder := Folder(t.TempDir())
	v := NewVault(folder, Key{})
	save(t, begin(t, v), state("sid", "1"))
	draft := filepath.Join(folder.of(owner), "draft")
	must(0, os.MkdirAll(filepath.Join(draft, "in the way"), 0o700))
	if begin(t, v).Save(t.Context()) == nil {
		t.Error("a failed write was not reported")
	}
	must(0, errors.Join(os.RemoveAll(draft), os.WriteFile(draft, bytes.Repeat([]byte(header), 100), 0o600)))
	must(0, must(renameio.TempFile(folder.of(owner), folder.path(owner, "other"))).Close())
	expect(t, v, state("sid", "1"))
	save(t, begin(t, v), state("sid", "3"))
	expect(t, v, state("sid", "3"))
	files := must(os.ReadDir(folder.of(owner)))
	if len(files) != 1 || must(files[0].Info()).Mode().Perm() != 0o600 {
		t.Errorf("want only the login, and private: %v", files)
	}
}

func TestASessionSavesOnlyWhatItChanged(t *testing.T) {
	v := NewVault(Folder(t.TempDir()), Key{})
	neverLoggedIn := begin(t, v)
	save(t, begin(t, v), state("old", "x", "sid", "1"))
	save(t, neverLoggedIn, state())
	expect(t, v, state("old", "x", "sid", "1"))

	renews, idles, expires, revoked := begin(t, v), begin(t, v), begin(t, v), begin(t, v)
	save(t, renews, state("old", "x", "sid", "2"))
	save(t, idles, state("old", "x", "sid", "1", "theme", "dark"))
	save(t, expires, state())
	expect(t, v, state("sid", "2", "theme", "dark"))

	must(v.Delete(t.Context(), owner, "bank"))
	if err := revoked.Save(t.Context()); !errors.Is(err, errDeleted) {
		t.Errorf("a deleted login came back: %v", err)
	}
}

func TestServersThatSaveAtOnceLoseNothing(t *testing.T) {
	folder := Folder(t.TempDir())
	var all sync.WaitGroup
	var want []string
	var sessions []*Login
	for range 8 {
		sessions = append(sessions, begin(t, NewVault(folder, Key{})))
	}
	for i, l := range sessions {
		want = append(want, fmt.Sprint(i), "v")
		all.Go(func() { save(t, l, state(fmt.Sprint(i), "v")) })
	}
	all.Wait()
	expect(t, NewVault(folder, Key{}), state(want...))
}

func TestFormat1StillOpens(t *testing.T) {
	v := NewVault(Folder("testdata"), must(ReadKey("testdata/key")))
	expect(t, v, state("sid", "1"))

	// That login leaves most members out.
	const content = `{"cookies":[{"name":"n","value":"v","domain":"d","path":"/","secure":true,"httpOnly":true,"sameSite":"Lax","expires":9,` +
		`"priority":"High","sourceScheme":"Secure","sourcePort":443,"partitionKey":{"topLevelSite":"t","hasCrossSiteAncestor":true}}],` +
		`"sites":[{"place":{"origin":"o","within":"w"},"items":{"k":"v"}}]}`
	l := v.Login(owner, "bank", false)
	if again := must(json.Marshal(must(l.open(v.cipher.Seal([]byte(header), nil, []byte(content), l.binding(header)))))); string(again) != content {
		t.Errorf("it reads as %s", again)
	}
	if _, err := l.open([]byte("statelock-login-3\n")); !errors.Is(err, errLater) {
		t.Errorf("a later format: %v", err)
	}
}

func TestAKeyIsMadeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	if key := must(ReadKey(path)); key == (Key{}) || key != must(ReadKey(path)) || must(os.Stat(path)).Mode() != 0o600 {
		t.Error("the key is empty, has changed, or can be read by others")
	}
	must(0, os.WriteFile(path, []byte("short\n"), 0o600))
	if _, err := ReadKey(path); err == nil {
		t.Error("six bytes were taken for a key")
	}
}

func TestEachContextAddsOnlyWhatItChanged(t *testing.T) {
	v := NewVault(Folder(t.TempDir()), Key{})
	save(t, begin(t, v), state("old", "1", "sid", "1"))
	l := begin(t, v)
	l.Keep(state("sid", "2"))
	l.Keep(state("new", "1", "old", "1", "sid", "1"))
	save(t, l, state("old", "1", "sid", "1"))
	expect(t, v, state("new", "1", "sid", "2"))

	l = begin(t, v)
	l.Keep(state())
	save(t, l, state("new", "1", "sid", "2"))
	expect(t, v, State{Cookies: []Cookie{}, Sites: []Site{}})
}

func TestPasskeysAreStoredInVersion2(t *testing.T) {
	key := Passkey{ID: "aWQ=", Discoverable: true, Site: "bank.example", PrivateKey: "a2V5", User: "Bw==", Count: 3, UserName: "bot"}
	folder := Folder(t.TempDir())
	v := NewVault(folder, Key{1})
	// A session that began before the enrolment does not undo it.
	first, second := begin(t, v), begin(t, v)
	save(t, first, State{Passkeys: []Passkey{key}})
	save(t, second, State{})
	now := must(folder.Get(t.Context(), owner, "bank"))
	for _, sealed := range [][]byte{now, must(os.ReadFile("testdata/version2.login"))} {
		got, err := first.open(sealed)
		if !bytes.HasPrefix(sealed, []byte("statelock-login-2\n")) || err != nil || !slices.Equal(got.Passkeys, []Passkey{key}) {
			t.Errorf("%.20q opens as %v, %v", sealed, got, err)
		}
	}
}
