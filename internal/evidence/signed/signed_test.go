package signed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The tlog package, which keeps every node, is the judge.
func TestRootsAndProofsAgreeWithTlog(t *testing.T) {
	const size = 5<<blockHeight + 3
	var stored []tlog.Hash
	all := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	var compact tree
	var file strings.Builder
	roots := []tlog.Hash{EmptyRoot}
	for n := range int64(size) {
		entry := fmt.Append(nil, n)
		stored = append(stored, must(tlog.StoredHashes(n, entry, all))...)
		compact.add(entry)
		fmt.Fprintln(&file, n)
		if roots = append(roots, must(tlog.TreeHash(n+1, all))); compact.root() != roots[n+1] {
			t.Fatalf("wrong root of %d entries", n+1)
		}
	}
	p := Prover{Dir: t.TempDir()}
	must(0, os.WriteFile(filepath.Join(p.Dir, LogFile), []byte(file.String()), fileMode))
	for n := int64(1); n <= size; n++ {
		var indexes []int64
		for old := int64(1); old <= n; old++ {
			indexes = append(indexes, old-1)
			if err := tlog.CheckTree(must(p.Consistency(old, n)), n, roots[n], old, roots[old]); err != nil {
				t.Errorf("from %d to %d: %v", old, n, err)
			}
		}
		for i, proof := range must(p.Inclusion(indexes, n)) {
			if err := tlog.CheckRecord(proof, n, roots[n], int64(i), tlog.RecordHash(fmt.Append(nil, i))); err != nil {
				t.Errorf("entry %d of %d: %v", i, n, err)
			}
		}
	}
}

func TestEveryBitOfACheckpointCounts(t *testing.T) {
	key := must(NewKey("log.example"))
	note := must(key.Sign("log.example", 3, EmptyRoot)).Note
	must(key.Trust().Open(note))
	for bit := range 8 * len(note) {
		note[bit/8] ^= 1 << (bit % 8)
		if _, err := key.Trust().Open(note); err == nil {
			t.Errorf("accepted %q", note)
		}
		note[bit/8] ^= 1 << (bit % 8)
	}
	if _, err := key.Trust().Open(must(key.Sign("log.example.org", 3, EmptyRoot)).Note); !errors.Is(err, ErrUntrusted) {
		t.Errorf("a key signed for another's origin: %v", err)
	}
}

func TestALogGoesOnAfterACrashAtAnyByteOfAnAppend(t *testing.T) {
	key, dir := must(NewKey("")), t.TempDir()
	log := must(Create(dir, key.Name(), key, Entry{Type: TypeServer}))
	before, length := log.Checkpoint().Note, log.Length()
	if _, err := Open(dir, key, nil); !errors.Is(err, ErrInUse) || !InUse(Dir(dir)) {
		t.Errorf("a second writer: %v", err)
	}
	must(0, errors.Join(log.Append(Entry{Type: TypeStarted}), log.Close()))
	next, lines := log.Checkpoint().Note, must(os.ReadFile(filepath.Join(dir, LogFile)))
	write := func(name string, data []byte) { must(0, os.WriteFile(filepath.Join(dir, name), data, fileMode)) }
	for cut := int(length); cut <= len(lines); cut++ {
		write(CheckpointFile, before)
		write(LogFile, lines[:cut])
		if cut > int(length) {
			if _, err := Open(dir, key, func(int64, Entry) {}); err == nil {
				t.Fatal("took entries that no checkpoint announces for a crash's")
			}
		}
		write(CheckpointFile+NextSuffix, next)
		log := must(Open(dir, key, func(int64, Entry) {}))
		if must(0, errors.Join(log.Append(Entry{Type: TypeStarted}), log.Close())); string(log.Checkpoint().Note) != string(next) {
			t.Fatalf("cut at %d: %s", cut, log.Checkpoint().Note)
		}
	}
}

func TestKeyFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new", "key")
	var keys [8]*Key
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() { keys[i], _, _ = EnsureKey(file, "") })
	}
	wg.Wait()
	for _, key := range keys {
		if key == nil || key.Public != must(ReadKey(file)).Public {
			t.Fatal("processes that start together got different keys")
		}
	}
	if mode := must(os.Stat(file)).Mode(); mode != fileMode {
		t.Errorf("mode %v", mode)
	}
	if must(ParseKey("\ufeff"+keys[0].text+"\r\n\r\n")).Public != keys[0].Public {
		t.Error("a key saved on Windows differs")
	}
	if _, err := NewTrust(keys[0].text); err == nil || strings.Contains(err.Error(), keys[0].text) {
		t.Errorf("a private key as a public one: %v", err)
	}
	if _, err := ParseWitness(keys[0].Public); err == nil {
		t.Error("a log's key passed for a witness's")
	}
}
