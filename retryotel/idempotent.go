package retryotel

import (
	"context"
	"reflect"

	"github.com/retry/retry"
)

// A Policy has no field in which to note that it is instrumented, so that is read
// from its hooks. All method values of one method share their code, which tells our
// hooks from the user's. Ours can then be called with a probe, to learn their providers.

// probe is the context with which a hook names its observer, and does nothing else.
type probe struct {
	context.Context
	found *observer
}

func (o *observer) answersProbe(ctx context.Context) bool {
	p, ok := ctx.(*probe)
	if ok {
		p.found = o
	}
	return ok
}

// precededByTwin reports whether o's policy already reports to o's providers. It
// tries each hook, as the user may have replaced the others.
func (o *observer) precededByTwin() bool {
	var p probe
	switch {
	case sameCode(o.own.AfterAttempt, o.afterAttempt):
		o.own.AfterAttempt(&p, retry.Attempt{})
	case sameCode(o.own.OnSuccess, o.onSuccess):
		o.own.OnSuccess(&p, retry.Attempt{})
	case sameCode(o.own.BeforeAttempt, o.beforeAttempt):
		o.own.BeforeAttempt(&p, retry.Attempt{})
	case sameCode(o.own.OnRetry, o.onRetry):
		o.own.OnRetry(&p, retry.Attempt{}, 0)
	case sameCode(o.own.OnGiveUp, o.onGiveUp):
		_ = o.own.OnGiveUp(&p, nil)
	default:
		return false
	}
	return reflect.ValueOf(o.providers).Comparable() && o.providers == p.found.providers
}

// pick returns the hook to install: ours, unless the present one does its work already.
func pick[Hook any](again bool, present, ours Hook) Hook {
	if again && sameCode(present, ours) {
		return present
	}
	return ours
}

func sameCode[Hook any](a, b Hook) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}
