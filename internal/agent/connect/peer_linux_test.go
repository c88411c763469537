package connect

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestOnlyItsOwnUserConnects(t *testing.T) {
	for bridge, want := range map[*Bridge]int{
		{user: os.Geteuid()}:     http.StatusOK,
		{user: os.Geteuid() + 1}: http.StatusForbidden,
		{user: os.Geteuid() + 1, Options: Options{AnyUser: true}}: http.StatusOK,
	} {
		server := httptest.NewServer(bridge)
		defer server.Close()
		response, err := server.Client().Get(server.URL + "/json/version")
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("user %d, AnyUser %v: got %s", bridge.user, bridge.AnyUser, response.Status)
		}
	}
}
