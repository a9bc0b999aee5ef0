//go:build !linux

package servers

import "syscall"

func signalIfOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
