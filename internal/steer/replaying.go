package steer

import "context"

// Replaying is given, unwrapped, to a loop whose first attempt only reports a
// failure that has happened already. That is no request, so a Pacer ignores it.
type Replaying struct{ context.Context }
