package recognize

import "slices"

// RolledBack reports whether an error from COMMIT proves that the transaction
// did not take effect. Only an answer from the server can, and in a join every
// branch must be one.
func RolledBack(err error) bool {
	left := searchLimit
	return rolledBack(err, &left)
}

func rolledBack(err error, left *int) bool {
	for !IsNil(err) && *left > 0 {
		*left--
		v, branches, next := Read(err, 0)
		if v.Has(notCommitted | commitInDoubt | OutcomeUnknown) {
			return v.Has(notCommitted)
		}
		if err = next; len(branches) > 0 {
			return !slices.ContainsFunc(branches, func(branch error) bool { return !rolledBack(branch, left) })
		}
	}
	return false
}

// ReadOnly reports whether some part of err says that the database takes no writes.
func ReadOnly(err error) bool { return flagged(err, readOnly) }

// LeftOpen reports whether an error from COMMIT may have left the transaction open.
func LeftOpen(err error) bool { return flagged(err, leftOpen) }

// TxClosed reports whether err is pgx's answer to a second Commit or Rollback.
func TxClosed(err error) bool {
	return inChain(err, func(part error, _ Verdict) bool { return PlainText(part) == "tx is closed" })
}
