package s3sink

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/config"
)

func TestDualStackNamesAreUsedOnlyWhenNamed(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "key")
	for endpoint, want := range map[string]string{
		"": "evidence.s3.eu-west-1.amazonaws.com",
		"https://s3.dualstack.eu-west-1.amazonaws.com": "evidence.s3.dualstack.eu-west-1.amazonaws.com",
	} {
		sink, err := New(&config.Settings{S3Bucket: "evidence", S3Region: "eu-west-1", S3Endpoint: endpoint})
		if err != nil {
			t.Fatal(err)
		}
		// Signing an address makes no call.
		if u, err := sink.client.PresignedGetObject(t.Context(), sink.bucket, "name", time.Minute, nil); err != nil || u.Host != want {
			t.Errorf("%q: got %v, %v", endpoint, u, err)
		}
	}
}

func TestARefusedReadIsToldFromAFailedOne(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "key")
	for status, refused := range map[int]bool{http.StatusForbidden: true, http.StatusBadRequest: false} {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(web.Close)
		sink, err := New(&config.Settings{S3Bucket: "evidence", S3Region: "eu-west-1", S3Endpoint: web.URL})
		if err != nil {
			t.Fatal(err)
		}
		if err := sink.Get(t.Context(), "name", io.Discard); err == nil || errors.Is(err, fs.ErrPermission) != refused {
			t.Errorf("%d: got %v", status, err)
		}
	}
}
