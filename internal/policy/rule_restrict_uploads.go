package policy

import "fmt"

// restrictUploads holds when the files that an action gives to the page, if any, are of the allowed kinds.
type restrictUploads struct {
	Files    fileOptions `yaml:",inline"`
	MaxFiles *int        `yaml:"max_files"`
}

func (r *restrictUploads) Prepare(s *Setup) {
	r.Files.prepare(s)
	s.notNegative("max_files", r.MaxFiles)
}

func (r *restrictUploads) Check(in *Input) *Failure {
	upload := in.scene.upload
	if upload == nil {
		return nil
	}
	if r.MaxFiles != nil && len(upload.Files) > *r.MaxFiles {
		return &Failure{Reason: fmt.Sprintf("Blocked an upload of %d files because max_files is %d", len(upload.Files), *r.MaxFiles)}
	}
	for _, file := range upload.Files {
		if fault := r.Files.fault(file); fault != "" {
			return &Failure{Reason: fmt.Sprintf("Blocked the upload of %s because %s", file.Name, fault)}
		}
	}
	return nil
}
