package recognize

import "strings"

// vendorCode reads a code from AWS, Azure or Google Cloud by the words in it. Their
// services have thousands, often under a 400 or a 409, and name them alike.
// seen holds the flags of the status.
func vendorCode(name string, seen Flags) Verdict {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	switch {
	case containsAny(name, "throttl", "ratelimit", "rateexceeded", "concurrentlimit"):
		return code(Overloaded).with(RateLimit)
	case seen&retriedStatus != 0: // which may say more
	case strings.Contains(name, "retryable") && !containsAny(name, "nonretryable", "notretryable", "unretryable"),
		containsAny(name, "concurrent", "toomanyupdates", "optimisticlock", "inprogress", "notready", "resuming", "finalizing",
			"propagationdelay", "inmaintenance", "temporar", "unavailable", "beingdeleted"):
		return code(Transient)
	}
	return Verdict{}
}
