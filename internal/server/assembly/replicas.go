package assembly

import (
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

// openCluster returns nil for a server that is alone.
func openCluster(opts server.Options) (*audit.Cluster, error) {
	if !IsReplica(opts.Settings) {
		return nil, nil
	}
	bucket, err := s3sink.New(opts.Settings)
	if err != nil {
		return nil, err
	} else if bucket == nil {
		return audit.NewCluster(opts.Evidence, opts.Store, nil, opts.Logger)
	}
	return audit.NewCluster(opts.Evidence, opts.Store, bucket, opts.Logger)
}
