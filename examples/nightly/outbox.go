package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// outbox is the local side. A file's name is its path below dir, with slashes.
// The three folders must be on one file system.
type outbox struct{ dir, sent, dead string }

const reasonSuffix = ".reason.txt"

// list returns all that is still to be sent.
func (o outbox) list() (names []string, err error) {
	root, err := os.Stat(o.dir)
	if err != nil {
		return nil, err
	}
	var own []fs.FileInfo
	for _, dir := range []string{o.sent, o.dead} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		info, err := os.Stat(dir)
		if err != nil {
			return nil, err
		}
		if os.SameFile(info, root) {
			return nil, fmt.Errorf("%s is the folder to upload, so no file could be moved out of the way", dir)
		}
		own = append(own, info)
	}
	err = fs.WalkDir(os.DirFS(o.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.IsDir() {
			names = append(names, name)
			return nil
		}
		info, err := entry.Info()
		if slices.ContainsFunc(own, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return fs.SkipDir
		}
		return err
	})
	return names, err
}

// open refuses a link, which may lead anywhere, and a pipe, which may never end.
func (o outbox) open(name string) (*os.File, error) {
	path := filepath.Join(o.dir, name)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return os.Open(path)
}

func (o outbox) markSent(name string) error {
	_, err := o.move(name, o.sent)
	return err
}

func (o outbox) markDead(name string, reason error) error {
	path, err := o.move(name, o.dead, reasonSuffix)
	if err != nil {
		return err
	}
	return os.WriteFile(path+reasonSuffix, []byte(reason.Error()+"\n"), 0o644)
}

// move takes a file to dir, under a name that is free, and free with each of the suffixes too.
func (o outbox) move(name, dir string, suffixes ...string) (string, error) {
	wanted := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(wanted), 0o755); err != nil {
		return "", err
	}
	for n, path := 2, wanted; ; n, path = n+1, fmt.Sprintf("%s.%d", wanted, n) {
		release, err := claim(path, append([]string{""}, suffixes...))
		if err == nil {
			if err = os.Rename(filepath.Join(o.dir, name), path); err == nil {
				return path, nil
			}
		}
		release()
		if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
}

// claim creates an empty file for each suffix, and fails if one exists: Rename
// alone would overwrite it. release removes those that it made.
func claim(path string, suffixes []string) (release func(), err error) {
	var made []string
	release = func() {
		for _, path := range made {
			_ = os.Remove(path)
		}
	}
	for _, suffix := range suffixes {
		file, err := os.OpenFile(path+suffix, os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return release, err
		}
		_ = file.Close() // nothing was written
		made = append(made, path+suffix)
	}
	return release, nil
}
