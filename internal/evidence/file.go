package evidence

import (
	"fmt"
	"os"
)

// A logFile is an append-only file of JSON lines.
type logFile struct {
	file *os.File
	info os.FileInfo
	size int64
}

func openLog(path string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, fileMode)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &logFile{file: file, info: info, size: info.Size()}, nil
}

// append adds whole lines. Calls must not overlap.
func (l *logFile) append(lines []byte) error {
	if _, err := l.file.Write(lines); err != nil {
		return err
	}
	l.size += int64(len(lines))
	return l.check()
}

// check looks the file up again, since writing to a deleted one succeeds.
func (l *logFile) check() error {
	info, err := os.Stat(l.file.Name())
	if err != nil {
		return err
	}
	if !os.SameFile(info, l.info) || info.Size() != l.size {
		return fmt.Errorf("%s was replaced or changed by another program", l.file.Name())
	}
	return nil
}

const tempSuffix = ".tmp"

// replaceFile writes path so that a reader never sees part of the data. It does not sync, as renameio
// would for each action: the next checkpoint syncs all its files together.
func replaceFile(path string, data []byte) error {
	temp := fmt.Sprintf("%s.%d%s", path, os.Getpid(), tempSuffix)
	err := os.WriteFile(temp, data, fileMode)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}
