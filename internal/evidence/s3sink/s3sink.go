// Package s3sink copies evidence to an S3 bucket, under Object Lock retention, and reads it back.
package s3sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/statelock/statelock/internal/config"
)

// putTimeout ends an upload that hangs, so that it is tried again.
const putTimeout = 10 * time.Minute

// A Sink is an evidence.Sink and an audit.Bucket.
type Sink struct {
	client         *minio.Client
	bucket, prefix string
	mode           minio.RetentionMode
	days           int
}

// New returns the sink that the settings describe, or nil if they name no bucket.
// It makes no request, so a bucket that is down does not stop the start.
func New(s *config.Settings) (*Sink, error) {
	if s.S3Bucket == "" {
		if s.S3Endpoint != "" || s.S3Prefix != "" || s.S3Region != "" || s.S3LockDays != 0 || s.S3LockMode != "" || s.S3UseRole {
			return nil, errors.New("a STATELOCK_S3_* setting is given, but STATELOCK_S3_BUCKET is not")
		}
		return nil, nil
	}
	if err := s3utils.CheckValidBucketName(s.S3Bucket); err != nil {
		return nil, fmt.Errorf("STATELOCK_S3_BUCKET=%q: %w; give only the name, and a folder in STATELOCK_S3_PREFIX", s.S3Bucket, err)
	}
	sink := &Sink{bucket: s.S3Bucket, prefix: strings.Trim(s.S3Prefix, "/"), mode: minio.RetentionMode(strings.ToUpper(s.S3LockMode)), days: s.S3LockDays}
	if (sink.mode != "" || sink.days > 0) && (!sink.mode.IsValid() || sink.days == 0) {
		return nil, errors.New("set STATELOCK_S3_LOCK_DAYS together with STATELOCK_S3_LOCK_MODE, which is compliance or governance")
	}
	endpoint := &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	if s.S3Endpoint != "" {
		var err error
		endpoint, err = url.Parse(strings.TrimSuffix(s.S3Endpoint, "/"))
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Path != "" || endpoint.User != nil {
			return nil, errors.New("STATELOCK_S3_ENDPOINT must be a server's address, such as https://s3.example.com")
		}
	}
	// Only a role is fetched from the cloud's metadata service, and only when asked for.
	identity := credentials.NewEnvAWS()
	if s.S3UseRole {
		identity = credentials.NewIAM("")
	} else if os.Getenv("AWS_ACCESS_KEY_ID") == "" || os.Getenv("AWS_SECRET_ACCESS_KEY") == "" {
		return nil, errors.New("STATELOCK_S3_BUCKET needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or STATELOCK_S3_USE_ROLE=true")
	}
	var err error
	// The spool does the retrying.
	sink.client, err = minio.New(endpoint.Host, &minio.Options{Creds: identity, Secure: endpoint.Scheme == "https", Region: s.S3Region, MaxRetries: 1})
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_S3_ENDPOINT: %w", err)
	}
	// The client would choose AWS's dual-stack names, which a VPC endpoint does not answer for by default.
	sink.client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	return sink, nil
}

// String names the place that the sink writes to.
func (s *Sink) String() string { return s.client.EndpointURL().JoinPath(s.bucket, s.prefix).String() }

// Put stores one object. In a locked bucket, a second Put of a name adds a version.
func (s *Sink) Put(ctx context.Context, name string, data io.Reader, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	// S3 takes an object under retention only with a checksum.
	opts := minio.PutObjectOptions{SendContentMd5: true}
	if s.days > 0 {
		opts.Mode, opts.RetainUntilDate = s.mode, time.Now().AddDate(0, 0, s.days)
	}
	_, err := s.client.PutObject(ctx, s.bucket, path.Join(s.prefix, name), data, size, opts)
	return err
}
