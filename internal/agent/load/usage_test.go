package load

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestEachKindOfLeakIsSeen(t *testing.T) {
	temporary := t.TempDir()
	before, err := baseline(t.Context(), temporary)
	if err != nil || before.leaks(before) != nil {
		t.Fatal(err, before.leaks(before))
	}
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	for range 2 * slack {
		file, err := os.CreateTemp(temporary, "")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			<-t.Context().Done()
			_ = file.Close()
		}()
	}
	after, err := measure(t.Context(), temporary)
	leaks := after.leaks(before)
	if err != nil || leaks == nil {
		t.Fatal(err, leaks)
	}
	for _, want := range []string{"processes leaked: 1\n", "folders leaked: 12", "goroutines leaked", "descriptors leaked"} {
		if !strings.Contains(leaks.Error(), want) {
			t.Errorf("no %q in:\n%v", want, leaks)
		}
	}
}
