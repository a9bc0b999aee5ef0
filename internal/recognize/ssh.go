package recognize

// sshTexts are all from the handshake.
var sshTexts = []text{
	{starts: "ssh: unable to authenticate", class: Permanent, flags: Transport},
	{starts: "ssh: too many authentication attempts", class: Permanent, flags: Transport},
	{starts: `ssh: disconnect, reason 2: "too many authentication `, class: Permanent, flags: Transport},
	{starts: `ssh: disconnect, reason 2: "Too many authentication `, class: Permanent, flags: Transport}, // as OpenSSH spells it
	{starts: "ssh: disconnect, reason 14: ", class: Permanent, flags: Transport},                         // no more methods of authentication
	// The last method was keyboard-interactive, and the server refused it (51) without a prompt (60).
	{is: "ssh: unexpected message type 51 (expected 60)", class: Permanent, flags: Transport},
	{starts: "ssh: no common algorithm", class: Permanent, flags: Transport},
	{starts: "ssh: no common public key signature algorithm", class: Permanent, flags: Transport},

	{starts: "ssh: host key mismatch", class: Permanent, flags: Transport},
	{starts: "ssh: non-certificate host key", class: Permanent, flags: Transport},
	{starts: "ssh: no authorities for hostname", class: Permanent, flags: Transport},
	{starts: "ssh: cert has expired", class: Permanent, flags: Transport},
	{starts: "ssh: certificate serial ", class: Permanent, flags: Transport}, // and then "revoked"
	{starts: "ssh: certificate signature does not verify", class: Permanent, flags: Transport},
	{starts: "ssh: certificate presented as a host key has type", class: Permanent, flags: Transport},
	{starts: "ssh: unsupported critical option", class: Permanent, flags: Transport},
	{starts: `ssh: principal "`, class: Permanent, flags: Transport},
	{starts: "knownhosts: key mismatch", class: Permanent, flags: Transport},
	{starts: "knownhosts: key is unknown", class: Permanent, flags: Transport},
	{starts: "knownhosts: key is revoked", class: Permanent, flags: Transport},
}

// sftpTexts is short because pkg/sftp turns a missing path and a denied one into fs errors.
var sftpTexts = []text{{is: "connection lost", class: Dropped}}

func sshType(t errorType) reader {
	switch t.pkg {
	case "golang.org/x/crypto/ssh", "golang.org/x/crypto/ssh/knownhosts":
		return byText(sshTexts)
	case "github.com/pkg/sftp":
		return byText(sftpTexts)
	}
	return nil
}
