package recognize_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

type (
	// pgError has the fields that pgx and lib/pq share.
	pgError struct {
		stateError
		Message string
	}
	statusOver struct {
		statusError
		cause error
	}
)

func (e statusOver) Unwrap() error { return e.cause }

var (
	errBadNumber  = errOf(strconv.Atoi("x"))
	errFull       = pgError{"53300", "remaining connection slots are reserved"}
	errDeadlock   = errors.New("Error 1213 (40001): Deadlock found")
	errSavepoint  = errors.New("Error 1305 (42000): SAVEPOINT s does not exist")
	errWithoutTLS = noEntry("no encryption")
)

func noEntry(encryption string) error {
	return pgError{"28000", `no pg_hba.conf entry for host "::1", user "SSL", database "app", ` + encryption}
}

func TestBetterEvidenceWinsInAChain(t *testing.T) {
	for name, tt := range map[string]struct {
		err   error
		class retry.Class
	}{
		"a code beats a graver status":        {statusOver{409, stateError("40001")}, retry.ClassTransient},
		"a code beats a milder status":        {statusOver{500, stateError("23505")}, retry.ClassPermanent},
		"a code without a class does not":     {statusOver{400, stateError("XX000")}, retry.ClassPermanent},
		"a status beats a parse error":        {statusOver{502, errBadNumber}, retry.ClassTransient},
		"also one without a class":            {statusOver{507, errBadNumber}, retry.ClassUnknown},
		"also one in a field":                 {&apiError{stranger: stranger{errBadNumber}, StatusCode: 503}, retry.ClassOverloaded},
		"but not a success":                   {statusOver{200, errBadNumber}, retry.ClassPermanent},
		"a status is graver than a cut body":  {statusOver{404, io.ErrUnexpectedEOF}, retry.ClassPermanent},
		"a cancellation is graver than a 503": {statusOver{503, context.Canceled}, retry.ClassPermanent},
	} {
		assert.Equal(t, tt.class, retry.Classify(tt.err), name)
	}
}

func TestEchoYieldsInAJoinOfAnyOrderAndShape(t *testing.T) {
	refused, r := op("dial", syscall.ECONNREFUSED), rand.New(rand.NewPCG(1, 2))
	for name, tt := range map[string]struct {
		branches []error
		class    retry.Class
	}{
		"full, and then refused without TLS": {[]error{errFull, errWithoutTLS, refused}, retry.ClassOverloaded},
		"as older servers say it":            {[]error{errFull, noEntry("SSL off")}, retry.ClassOverloaded},
		"in German":                          {[]error{errFull, pgError{"28000", "kein pg_hba.conf-Eintrag, keine Verschlüsselung"}}, retry.ClassOverloaded},
		"PgBouncer's echo":                   {[]error{errFull, pgError{"08P01", "SSL required"}}, retry.ClassOverloaded},
		"refused over TLS":                   {[]error{errFull, noEntry("SSL encryption"), errWithoutTLS}, retry.ClassPermanent},
		"no such role":                       {[]error{errFull, pgError{"28000", `role "x" does not exist`}}, retry.ClassPermanent},
		"wrong password":                     {[]error{errFull, stateError("28P01"), errWithoutTLS}, retry.ClassPermanent},
		"a failed dial has no echo":          {[]error{refused, errWithoutTLS, errors.New("server refused TLS")}, retry.ClassPermanent},
		"deadlock, and then no savepoint":    {[]error{errDeadlock, errSavepoint, errSavepoint}, retry.ClassTransient},
		"deadlock, and no procedure":         {[]error{errDeadlock, errors.New("Error 1305 (42000): PROCEDURE p does not exist")}, retry.ClassPermanent},
		"a gateway's body":                   {[]error{statusError(502), errBadNumber}, retry.ClassTransient},
		"a parse error of its own":           {[]error{io.EOF, errBadNumber}, retry.ClassPermanent},
		"a code and another call's status":   {[]error{statusError(400), errDeadlock}, retry.ClassPermanent},
	} {
		for range 20 {
			r.Shuffle(len(tt.branches), func(i, j int) { tt.branches[i], tt.branches[j] = tt.branches[j], tt.branches[i] })
			split := r.IntN(len(tt.branches) + 1)
			err := errors.Join(errors.Join(tt.branches[:split]...), errors.Join(tt.branches[split:]...))
			assert.Equal(t, tt.class, retry.Classify(err), "%s: %v", name, err)
		}
	}
}
