package servers

// Every server that has a login accepts this one. In a database it may do anything.
const (
	User     = "tester"
	Password = "right-password"
)
