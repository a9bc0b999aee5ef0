package servers

import "syscall"

// signalIfOrphaned ends a server whose test died without running its cleanups.
func signalIfOrphaned(attr *syscall.SysProcAttr, signal syscall.Signal) { attr.Pdeathsig = signal }
