package assembly

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/s3sink"
	"github.com/statelock/statelock/internal/server"
)

// IsReplica reports whether servers on other machines may share this one's database.
func IsReplica(settings *config.Settings) bool {
	return strings.HasPrefix(settings.DatabaseURL, "postgres")
}

// checkSharedKeys keeps a replica from making a key of its own, with which it could
// not open the others' saved sessions, and would sign what their key does not verify.
func checkSharedKeys(settings *config.Settings) error {
	if !IsReplica(settings) {
		return nil
	}
	signing, err := SigningKeyFile(settings)
	if err != nil {
		return err
	}
	state, err := OpenStore(settings)
	if err != nil {
		return err
	}
	defer state.Close()
	var errs []error
	for _, key := range [][2]string{{"STATELOCK_SIGNING_KEY_FILE", signing}, {"STATELOCK_SAVED_SESSIONS_KEY_FILE", settings.SavedSessionsKeyFile}} {
		setting, file := key[0], key[1]
		if file == "" {
			continue
		}
		first, err := state.FirstWithKey(context.Background(), setting)
		if _, missing := os.Stat(file); err == nil && !first && errors.Is(missing, fs.ErrNotExist) {
			err = fmt.Errorf("%s: %s does not exist, and the servers on this database already have such a key; copy theirs there, or make a new one as docs/replicas.md shows", setting, file)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// join makes the server one of its database's replicas, until it is closed.
func (s *Server) join(listener net.Listener) error {
	leave, err := s.front.Join(context.Background(), listener.Addr())
	if err != nil {
		return fmt.Errorf("cannot use the database: %w", err)
	}
	s.stopLater(leave)
	return nil
}

// openCluster reads the bucket only for a replica, since a server that is alone need not be allowed to.
func openCluster(opts server.Options) (*audit.Cluster, error) {
	bucket, err := s3sink.New(opts.Settings)
	if err != nil {
		return nil, err
	} else if bucket == nil || !IsReplica(opts.Settings) {
		return audit.NewCluster(opts.Evidence, opts.Store, nil, opts.Logger)
	}
	return audit.NewCluster(opts.Evidence, opts.Store, bucket, opts.Logger)
}
