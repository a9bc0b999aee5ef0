package recognize

func sshText(msg string) Class {
	return permanentIf(msg,
		"ssh: unable to authenticate",
		"ssh: too many authentication attempts",
		`ssh: disconnect, reason 2: "too many authentication `,
		`ssh: disconnect, reason 2: "Too many authentication `, // as OpenSSH spells it
		"ssh: no common algorithm",
		"ssh: host key mismatch",
		"ssh: non-certificate host key",
		"ssh: no authorities for hostname",
		"ssh: cert has expired",
		`ssh: principal "`,
		"knownhosts: key mismatch",
		"knownhosts: key is unknown",
		"knownhosts: key is revoked")
}

// sftpText is short because pkg/sftp turns a missing path and a denied one into fs errors.
func sftpText(msg string) Class {
	if msg == "connection lost" {
		return Dropped
	}
	return Unknown
}
