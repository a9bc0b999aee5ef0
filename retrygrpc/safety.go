package retrygrpc

import (
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

type idempotencyLevel = descriptorpb.MethodOptions_IdempotencyLevel

// levels maps a method's full name to its idempotencyLevel. It holds only methods
// that were found, or a proxy's clients could fill it with names of their choice.
var levels sync.Map

// declaredLevel returns what the .proto file says of a method, if the program
// links that file's generated code.
func declaredLevel(fullMethod string) idempotencyLevel {
	if level, ok := levels.Load(fullMethod); ok {
		return level.(idempotencyLevel)
	}
	service, name, _ := strings.Cut(strings.TrimPrefix(fullMethod, "/"), "/")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + name))
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	levels.Store(fullMethod, options.GetIdempotencyLevel())
	return options.GetIdempotencyLevel()
}

// mayHaveActed reports whether a failed attempt may have taken effect. It may have,
// unless one of these proves otherwise:
//
//   - The request was never sent: grpc-go fills in Peer and Trailer for each call
//     that opened a stream (clientStream.finish).
//   - The server invited a retry, with a pushback of 0 or more (gRFC A6).
//   - The status code rejects the request (google.rpc.Code).
func mayHaveActed(f failure, invited bool) bool {
	return f.sent && !invited && leavesDoubt(statusOf(f.err).Code())
}

// leavesDoubt reports whether a call that ends with code may have taken effect.
// These are also the codes that grpc-go gives to failures of its own.
func leavesDoubt(code codes.Code) bool {
	switch code {
	case codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown:
		return true
	}
	return false
}
