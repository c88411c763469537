package assembly

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/statelock/statelock/internal/callout/events"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/verify"
	front "github.com/statelock/statelock/internal/server"
)

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// The server is down at first, and the process that spooled the first session is gone by the time it is up.
func TestEvidenceReachesALockedBucketAfterAnOutage(t *testing.T) {
	must := evidencetest.Must(t)
	const user, password = "tester", "only-for-this-test"
	t.Setenv("AWS_ACCESS_KEY_ID", user)
	t.Setenv("AWS_SECRET_ACCESS_KEY", password)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	address := free.Addr().String()
	must(free.Close())
	home := t.TempDir()
	settings, err := config.Load([]string{
		"STATELOCK_ARTIFACT_DIR=" + home + "/artifacts", "STATELOCK_SIGNING_KEY_FILE=" + home + "/key",
		"STATELOCK_S3_ENDPOINT=http://" + address, "STATELOCK_S3_BUCKET=evidence", "STATELOCK_S3_PREFIX=/acme/",
		"STATELOCK_S3_LOCK_DAYS=30", "STATELOCK_S3_LOCK_MODE=Compliance",
	})
	must(err)
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))

	state, err := OpenStore(settings)
	must(err)
	defer state.Close()
	startDelivery := func(store *evidence.Store) (stop func(), err error) {
		opts := front.Options{Settings: settings, Evidence: store, Store: state, Logger: logger}
		opts.Cluster, err = openCluster(opts)
		must(err)
		keeper, err := newKeeper(opts, &extensions{})
		must(err)
		return startCustody(keeper)
	}

	store, err := openEvidence(settings, events.NewBus(logger), logger)
	must(err)
	stop, err := startDelivery(store)
	must(err)
	evidencetest.WholeSession(t, store, "first", 2)
	stop()
	must(store.Close())
	if !strings.Contains(log.String(), "cannot deliver evidence") {
		t.Errorf("the outage was not logged:\n%s", &log)
	}

	server := exec.Command("../../../.tools/bin/minio", "server", "--quiet", "--address", address, home+"/minio")
	server.Env = []string{"HOME=" + home, "MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + password,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on"}
	if err := server.Start(); err != nil {
		t.Fatalf("%v; `scripts/test go` installs MinIO", err)
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(user, password, ""), MaxRetries: 1})
	must(err)
	waitFor(t, "MinIO", func() bool {
		return client.MakeBucket(t.Context(), "evidence", minio.MakeBucketOptions{ObjectLocking: true}) == nil
	})

	store, err = openEvidence(settings, events.NewBus(logger), logger)
	must(err)
	defer store.Close()
	stop, err = startDelivery(store)
	must(err)
	defer stop()
	var statuses string
	copyHas := func(want string) func() bool {
		return func() bool {
			dir := t.TempDir()
			for object := range client.ListObjectsIter(t.Context(), "evidence", minio.ListObjectsOptions{Recursive: true}) {
				_ = client.FGetObject(t.Context(), "evidence", object.Key, filepath.Join(dir, object.Key), minio.GetObjectOptions{})
			}
			report, err := verify.Path(dir+"/acme", verify.Options{Keys: []string{store.Key().Public}})
			if err == nil && report.OK {
				statuses = evidencetest.Statuses(report)
			}
			return statuses == want
		}
	}
	second := evidencetest.Begin(t, store, "second")
	waitFor(t, "the spooled session and the start of the next", copyHas("first:whole second:interrupted"))
	evidencetest.Click(t, second, 1)
	must(second.Close())
	waitFor(t, "both sessions", copyHas("first:whole second:whole"))

	versions := 0
	for object := range client.ListObjectsIter(t.Context(), "evidence", minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		versions++
		mode, until, err := client.GetObjectRetention(t.Context(), "evidence", object.Key, object.VersionID)
		if err != nil || fmt.Sprintf("%s %.0f", *mode, time.Until(*until).Hours()/24) != "COMPLIANCE 30" {
			t.Errorf("%s is kept in mode %v until %v: %v", object.Key, mode, until, err)
		}
		if client.RemoveObject(t.Context(), "evidence", object.Key, minio.RemoveObjectOptions{VersionID: object.VersionID, GovernanceBypass: true}) == nil {
			t.Errorf("the bucket's owner could delete %s", object.Key)
		}
	}
	if files, _ := os.ReadDir(home + "/artifacts/sessions/first"); versions < len(files) {
		t.Errorf("only %d objects were checked", versions)
	}
}
