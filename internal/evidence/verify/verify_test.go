package verify_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
)

var freeze = flag.String("freeze", "", "write a sample of the current format to this folder")

func check(t testing.TB, dir string, opts verify.Options) *verify.Report {
	t.Helper()
	report, err := verify.Path(dir, opts)
	Must(t)(err)
	return report
}

func wantFault(t *testing.T, r *verify.Report, want string) {
	t.Helper()
	if r.OK || !strings.Contains(fmt.Sprint(r.Faults), want) {
		t.Errorf("faults %v, want %s", r.Faults, want)
	}
}

func copyOf(t testing.TB, from string) string {
	dir := t.TempDir()
	Must(t)(os.CopyFS(dir, os.DirFS(from)))
	return dir
}

// An alteration changes some of a folder's files. Nil contents remove a file.
type alteration map[string][]byte

func (a alteration) apply(t *testing.T, dir string) {
	for name, data := range a {
		file := filepath.Join(dir, name)
		if data != nil {
			Must(t)(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, 0o600)))
			continue
		}
		for os.Remove(file) == nil {
			file = filepath.Dir(file)
		}
	}
}

func randomAlteration(r *rand.Rand, files map[string][]byte, names []string) (kind string, a alteration) {
	name, other := names[r.IntN(len(names))], names[r.IntN(len(names))]
	data, lines := bytes.Clone(files[name]), slices.Collect(bytes.Lines(files[name]))
	at, i, j := r.IntN(len(data)), r.IntN(len(lines)), r.IntN(len(lines))
	// folders changes every file in the folder of name, or in that of its session.
	folders := func(change func(from, to, rest string)) {
		from, to := filepath.Dir(name), filepath.Dir(other)
		if r.IntN(2) == 0 {
			from, to = strings.Join(strings.Split(name, "/")[:2], "/"), strings.Join(strings.Split(other, "/")[:2], "/")
		}
		for _, file := range names {
			if rest, ok := strings.CutPrefix(file, from+"/"); ok {
				change(from, to, "/"+rest)
			}
		}
	}
	a = alteration{}
	kinds := []string{"flip a bit", "change a byte", "insert a byte", "truncate", "append", "remove a line", "repeat a line", "swap lines",
		"drop last lines", "remove a file", "add a file", "swap files", "remove a folder", "add a folder", "swap folders"}
	switch kind = kinds[r.IntN(len(kinds))]; kind {
	case "flip a bit":
		data[at] ^= 1 << r.IntN(8)
		a[name] = data
	case "change a byte":
		data[at] = byte(r.IntN(256))
		a[name] = data
	case "insert a byte":
		a[name] = slices.Insert(data, at, " \r\n0a"[r.IntN(5)])
	case "truncate":
		a[name] = data[:at]
	case "append":
		a[name] = append(data, lines[i]...)
	case "remove a line":
		a[name] = bytes.Join(slices.Delete(lines, i, i+1), nil)
	case "repeat a line":
		a[name] = bytes.Join(slices.Insert(lines, j, lines[i]), nil)
	case "swap lines":
		lines[i], lines[j] = lines[j], lines[i]
		a[name] = bytes.Join(lines, nil)
	case "drop last lines":
		a[name] = bytes.Join(lines[:i], nil)
	case "remove a file":
		a[name] = nil
	case "add a file":
		a[filepath.Join(filepath.Dir(name), filepath.Base(other))] = files[other]
	case "swap files":
		a[name], a[other] = files[other], data
	case "remove a folder":
		folders(func(from, _, rest string) { a[from+rest] = nil })
	case "add a folder":
		folders(func(from, _, rest string) { a[from+"9"+rest] = files[from+rest] })
	case "swap folders":
		folders(func(from, to, rest string) { a[from+rest], a[to+rest] = files[to+rest], files[from+rest] })
	}
	for name, data := range a {
		if old, had := files[name]; had == (data != nil) && bytes.Equal(old, data) {
			delete(a, name)
		}
	}
	return kind, a
}

func TestAThousandRandomAlterationsAreAllCaught(t *testing.T) {
	dir := copyOf(t, "testdata/v1")
	files, names := map[string][]byte{}, []string{}
	Must(t)(fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	pinned := verify.Options{Keys: check(t, dir, verify.Options{}).Keys}
	r := rand.New(rand.NewPCG(7, 7))
	for made := 0; made < 1000; {
		kind, change := randomAlteration(r, files, names)
		if len(change) == 0 {
			continue
		}
		made++
		change.apply(t, dir)
		report := check(t, dir, []verify.Options{pinned, {}}[made%2])
		undo, named := alteration{}, false
		for name := range change {
			undo[name] = files[name]
			named = named || slices.ContainsFunc(report.Faults, func(f verify.Fault) bool {
				// An altered log no longer says which of its folder's files to believe.
				return strings.HasPrefix(name, f.Path) || slices.Contains([]string{signed.LogFile, signed.CheckpointFile}, filepath.Base(name)) && filepath.Dir(name) == filepath.Dir(f.Path) ||
					strings.HasPrefix(name, "servers/") && strings.HasPrefix(f.Problem, "no server's log")
			})
		}
		if report.OK || !named {
			t.Fatalf("%s: %.200q gave the faults %v", kind, change, report.Faults)
		}
		undo.apply(t, dir)
		if made%100 == 0 && !check(t, dir, pinned).OK {
			t.Fatal("the folder was not restored")
		}
	}
}

func TestTheFrozenSampleVerifies(t *testing.T) {
	if *freeze != "" {
		store := Open(t, t.TempDir(), nil)
		WholeSession(t, store, "first", 3)
		s := Begin(t, store, "second")
		Click(t, s, 1)
		Must(t)(errors.Join(s.Keep("files/invoice.txt", strings.NewReader("INV-1")), s.Close(), os.CopyFS(*freeze, os.DirFS(store.Dir()))))
	}
	for path, want := range map[string]string{
		"testdata/v1": "folder first:whole second:whole", "testdata/v1/sessions/second": "session second:whole",
		copyOf(t, "testdata/v1/sessions/first"): "session first:whole",
	} {
		if r := check(t, path, verify.Options{Strict: true}); !r.OK || r.Kind+" "+Statuses(r) != want || len(r.Keys) != 1 || r.Pinned {
			t.Errorf("%s: %+v", path, r)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	edit := func(name, old, with string) func(string) error {
		return func(dir string) error {
			data, err := os.ReadFile(dir + name)
			return errors.Join(err, os.WriteFile(dir+name, bytes.Replace(data, []byte(old), []byte(with), 1), 0o600))
		}
	}
	const first = "/sessions/first/"
	for want, alter := range map[string]func(dir string) error{
		"first/journal.jsonl, line 4: it is not the line":    edit(first+"journal.jsonl", "INV-2", "INV-7"),
		"first/action-0002/context.json: it is not the file": edit(first+"action-0002/context.json", "INV-2", "INV-7"),
		"first/policy-1.yaml: it is not the file":            edit(first+"policy-1.yaml", "[]", "{}"),
		"second/files/invoice.txt: it is not the file":       edit("/sessions/second/files/invoice.txt", "1", "2"),
		"first/log.jsonl, line 1: it has format version 2":   edit(first+"log.jsonl", `"version":1`, `"version":2`),
		"first/action-0003/screenshot.jpg: it is missing":    func(dir string) error { return os.Remove(dir + first + "action-0003/screenshot.jpg") },
		"sessions/first: the session is missing":             func(dir string) error { return os.RemoveAll(dir + first) },
		"sessions/first: no server's log lists this session": func(dir string) error { return os.RemoveAll(dir + "/servers") },
		"first/action-0004: it was added":                    func(dir string) error { return os.Mkdir(dir+first+"action-0004", 0o700) },
		"first/action-0001/screenshot.jpg: it is not the file": func(dir string) error {
			return replace(dir+first+"action-0001/screenshot.jpg", func(name string) error { return syscall.Mkfifo(name, 0o600) })
		},
		"first/action-0002/screenshot.jpg: it is not the file": func(dir string) error {
			return replace(dir+first+"action-0002/screenshot.jpg", func(name string) error { return os.Symlink("/dev/zero", name) })
		},
		"sessions/first: it has no signed log, and is not among": func(dir string) error {
			return errors.Join(os.Remove(dir+first+"log.jsonl"), os.Remove(dir+first+"checkpoint"), edit(first+"journal.jsonl", `,"signed":true`, "")(dir))
		},
	} {
		dir := copyOf(t, "testdata/v1")
		Must(t)(alter(dir))
		wantFault(t, check(t, dir, verify.Options{}), want)
	}
	dir := copyOf(t, "testdata/v1")
	Must(t)(errors.Join(os.WriteFile(dir+"/sessions/.DS_Store", nil, 0o600), os.WriteFile(dir+first+"Thumbs.db", nil, 0o600)))
	if r := check(t, dir, verify.Options{}); !r.OK {
		t.Errorf("a file manager raised the alarm: %v", r.Faults)
	}
}

func replace(name string, create func(string) error) error {
	return errors.Join(os.Remove(name), create(name))
}

func TestOnlyAPinnedKeyShowsThatAFolderWasSignedAgain(t *testing.T) {
	forged := Open(t, t.TempDir(), nil)
	WholeSession(t, forged, "first", 1)
	if r := check(t, forged.Dir(), verify.Options{}); !r.OK || r.Keys[0] != forged.Key().Public {
		t.Errorf("%+v", r)
	}
	wantFault(t, check(t, forged.Dir(), verify.Options{Keys: check(t, "testdata/v1", verify.Options{}).Keys}), "no trusted key has signed it")
}

func TestARollbackShowsOnlyAgainstAKeptCheckpoint(t *testing.T) {
	store := Open(t, t.TempDir(), nil)
	s := Begin(t, store, "a")
	early, old := store.Head().Note, copyOf(t, store.Dir())
	Click(t, s, 1)
	Must(t)(s.Close())
	kept := func(note []byte) verify.Options { return verify.Options{Checkpoints: map[string][]byte{"kept": note}} }
	if !check(t, old, verify.Options{}).OK || !check(t, store.Dir(), kept(early)).OK {
		t.Error("a false alarm")
	}
	wantFault(t, check(t, old, kept(store.Head().Note)), "it was rolled back: it has 3 entries, and kept has 4")

	WholeSession(t, Open(t, old, store.Key()), "b", 1)
	wantFault(t, check(t, old, kept(store.Head().Note)), "its first 4 entries are not those that kept has signed")

	// One session alone cannot be rolled back, as the server's log has its end.
	Must(t)(errors.Join(os.RemoveAll(s.Dir()), os.CopyFS(s.Dir(), os.DirFS(old+"/sessions/a"))))
	wantFault(t, check(t, store.Dir(), verify.Options{}), "sessions/a: its log does not end at the checkpoint")
	wantFault(t, check(t, s.Dir(), verify.Options{}), "sessions/a: its log does not end at the checkpoint")
}

func TestOlderEvidenceIsUnsigned(t *testing.T) {
	dir := t.TempDir()
	alteration{"sessions/old/action-0001/context.json": []byte("{}")}.apply(t, dir)
	if r := check(t, dir, verify.Options{}); !r.OK || Statuses(r) != "old:unsigned" {
		t.Errorf("%+v", r)
	}
	store := Open(t, copyOf(t, dir), nil)
	pinned := verify.Options{Keys: []string{store.Key().Public}}
	wantFault(t, check(t, dir, pinned), "nothing in this folder is signed")
	WholeSession(t, store, "new", 1)
	if r := check(t, store.Dir(), pinned); !r.OK || Statuses(r) != "new:whole old:unsigned" {
		t.Errorf("%+v", r)
	}
	wantFault(t, check(t, store.Dir(), verify.Options{Strict: true}), "sessions/old: the session is unsigned")

	alteration{"sessions/added/action-0001/context.json": []byte("{}")}.apply(t, store.Dir())
	Open(t, store.Dir(), nil)
	wantFault(t, check(t, store.Dir(), verify.Options{}), "sessions/added: it has no signed log")

	Must(t)(errors.Join(os.RemoveAll(store.Dir()), os.MkdirAll(store.Dir()+"/sessions", 0o700)))
	wantFault(t, check(t, store.Dir(), pinned), "there is no server's log")
}

func TestASessionsFilesDoNotDisguiseAFolder(t *testing.T) {
	store := Open(t, t.TempDir(), nil)
	WholeSession(t, store, "forged", 1)
	running := Begin(t, store, "running")
	Must(t)(running.Flush())
	dir := copyOf(t, running.Dir())
	Must(t)(os.CopyFS(dir+"/sessions/forged", os.DirFS(store.Dir()+"/sessions/forged")))
	alteration{"sessions/forged/action-0001/context.json": []byte("{}")}.apply(t, dir)
	wantFault(t, check(t, dir, verify.Options{Keys: []string{store.Key().Public}}), "forged/action-0001/context.json")
}

func TestRemovingALaterReplicasLogShows(t *testing.T) {
	first := Open(t, t.TempDir(), nil)
	later := Open(t, first.Dir(), first.Key())
	WholeSession(t, later, "gone", 1)
	WholeSession(t, first, "a", 1)
	WholeSession(t, first, "b", 1)
	log, err := os.ReadFile(filepath.Join(first.Head().Dir, signed.LogFile))
	if n := bytes.Count(log, []byte(filepath.Base(later.Head().Dir))); n != 1 {
		t.Errorf("the later log is named %d times", n)
	}
	Must(t)(errors.Join(err, os.RemoveAll(later.Head().Dir), os.RemoveAll(first.Dir()+"/sessions/gone")))
	wantFault(t, check(t, first.Dir(), verify.Options{}), "this server's log is missing")
}

func TestALogThatNamesOthersAndALossStillReads(t *testing.T) {
	r, err := verify.Path("testdata/v1-losses", verify.Options{})
	Must(t)(err)
	const want = "[servers/0badf00d-2: this server's log is missing] [{0badf00d-1 Sam acknowledged this}] [0badf00d-3]"
	if got := fmt.Sprint(r.Faults, r.Losses, r.Elsewhere); got != want {
		t.Error(got)
	}
}
