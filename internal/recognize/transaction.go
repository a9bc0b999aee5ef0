package recognize

import (
	"slices"

	"github.com/retry/retry/internal/errtree"
)

// RolledBack reports whether an error from COMMIT proves that the transaction
// did not take effect. Only an answer from the server can, and in a join every
// branch must be one.
func RolledBack(err error) bool {
	var w errtree.Walker
	return rolledBack(&w, err, 0)
}

func rolledBack(w *errtree.Walker, err error, depth int) bool {
	var v Verdict
	branches := w.Chain(err, depth, func(part error) bool {
		v = Read(part, 0)
		return !v.Has(notCommitted | commitInDoubt | OutcomeUnknown)
	})
	if len(branches) == 0 {
		return v.Has(notCommitted)
	}
	return !slices.ContainsFunc(branches, func(branch error) bool { return !rolledBack(w, branch, depth+1) })
}

// ReadOnly reports whether some part of err says that the database takes no writes.
func ReadOnly(err error) bool { return flagged(err, readOnly) }

// BadConnection reports whether some part of err says that only another connection can do better.
func BadConnection(err error) bool { return flagged(err, badConnection) }

// LeftOpen reports whether an error from COMMIT may have left the transaction open.
func LeftOpen(err error) bool { return flagged(err, leftOpen) }

// TxClosed reports whether err is pgx's answer to a second Commit or Rollback.
func TxClosed(err error) bool {
	return errtree.InChain(err, func(part error) bool { return PlainText(part) == "tx is closed" })
}

func flagged(err error, flag Flags) bool {
	return errtree.Any(err, func(part error) bool { return Read(part, 0).Has(flag) })
}
