package assembly

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/store"
)

// DatabaseAddress returns where the state database is.
func DatabaseAddress(settings *config.Settings) string {
	return cmp.Or(settings.DatabaseURL, "sqlite:"+filepath.Join(settings.ArtifactDir, "state", "statelock.db"))
}

// DatabaseFile returns the path of the state database, if it is SQLite.
func DatabaseFile(settings *config.Settings) (path string, isFile bool) {
	return strings.CutPrefix(DatabaseAddress(settings), "sqlite:")
}

// OpenStore opens the state database, and brings its schema up to date.
func OpenStore(settings *config.Settings) (*store.Store, error) {
	state, err := store.Open(context.Background(), DatabaseAddress(settings))
	if err != nil {
		return nil, fmt.Errorf("cannot open the database (STATELOCK_DATABASE_URL): %w", err)
	}
	return state, nil
}

// Database says which database the server uses, without its password.
func (s *Server) Database() string { return s.opts.Store.String() }
