package sshd

import (
	"io"
	"io/fs"
	"os"

	"github.com/pkg/sftp"
)

// folder answers the SFTP requests that an upload needs, and none outside its root.
type folder struct {
	root   *os.Root
	refuse func(name string) error
}

func (f folder) Fileread(r *sftp.Request) (io.ReaderAt, error) { return f.root.Open("." + r.Filepath) }

func (f folder) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	if f.refuse != nil {
		if err := f.refuse(r.Filepath); err != nil {
			return nil, err
		}
	}
	return f.root.Create("." + r.Filepath)
}

func (f folder) PosixRename(r *sftp.Request) error {
	return f.root.Rename("."+r.Filepath, "."+r.Target)
}

func (f folder) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Mkdir":
		return f.root.Mkdir("."+r.Filepath, 0o755)
	case "Remove":
		return f.root.Remove("." + r.Filepath)
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (f folder) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "Stat" {
		return nil, sftp.ErrSSHFxOpUnsupported
	}
	info, err := f.root.Stat("." + r.Filepath)
	return stat{info}, err
}

// stat is a listing of one file.
type stat struct{ info fs.FileInfo }

func (s stat) ListAt(list []fs.FileInfo, _ int64) (int, error) {
	return copy(list, []fs.FileInfo{s.info}), io.EOF
}
