package s3sink

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
)

// List returns the size of each object whose name starts with prefix. Unless deep
// is set, all that is within a further folder is one name, which ends with a slash.
func (s *Sink) List(ctx context.Context, prefix string, deep bool) (map[string]int64, error) {
	root := ""
	if s.prefix != "" {
		root = path.Clean(s.prefix) + "/"
	}
	sizes := map[string]int64{}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: root + prefix, Recursive: deep}) {
		if object.Err != nil {
			return nil, object.Err
		}
		sizes[strings.TrimPrefix(object.Key, root)] = object.Size
	}
	// A listing that is cancelled just ends.
	return sizes, ctx.Err()
}

// Get copies an object's newest version to w. It returns fs.ErrNotExist if there is none.
func (s *Sink) Get(ctx context.Context, name string, w io.Writer) error {
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, path.Join(s.prefix, name), minio.GetObjectOptions{})
	if refusal := minio.ToErrorResponse(err); refusal.Code == "NoSuchKey" {
		return fs.ErrNotExist
	} else if refusal.StatusCode == http.StatusForbidden || refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusMethodNotAllowed {
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	} else if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}
