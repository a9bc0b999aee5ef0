package retrygrpc

import (
	"strings"
	"sync"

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
