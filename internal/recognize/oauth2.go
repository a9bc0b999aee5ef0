package recognize

func oauth2Type(t errorType) reader {
	if t.name != "RetrieveError" || !t.under("golang.org/x/oauth2") {
		return nil
	}
	return func(err error, _ Flags) Verdict {
		response := fieldOf(err, "Response")
		h := responseHeader(response)
		// Some servers send their error under a 200, so the hint does not depend on the status.
		return code(oauth2Class(stringOf(fieldOf(err, "ErrorCode")))).after(headerHint(h)).
			Over(status(rankStatus, responseStatus(response), h))
	}
}

// oauth2Class knows the codes of RFC 6749, and of RFC 8628 for devices.
func oauth2Class(name string) Class {
	switch name {
	case "invalid_request", "invalid_client", "invalid_grant", "invalid_scope",
		"unauthorized_client", "unsupported_grant_type", "access_denied", "expired_token":
		return Permanent
	case "slow_down":
		return Overloaded
	case "temporarily_unavailable", "server_error", "authorization_pending":
		return Transient
	}
	return Unknown
}
