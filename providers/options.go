package providers

import "reflect"

// Options are the settings that only one provider has. Each adapter declares
// its own as a struct, whose "option" tags are the keys in a job file. A
// "help" tag describes one, "choices" lists a string's values, and "permissive" marks an option that
// can change what the agent may do.
type Options interface {
	// Permissive names the permissive options that are set.
	Permissive() []string
}

// Path is an option that names a file. In a job file it is relative to that file.
type Path string

// Template is an option that a job file fills in for each case.
type Template string

// PermissiveIn implements [Options] from a struct's tags.
func PermissiveIn(options Options) []string {
	var names []string
	for field, value := range reflect.ValueOf(options).Fields() {
		if _, permissive := field.Tag.Lookup("permissive"); permissive && !value.IsZero() {
			names = append(names, field.Tag.Get("option"))
		}
	}
	return names
}

// OptionsOf returns a request's options, or their zero value.
func OptionsOf[T Options](request Request) T {
	options, _ := request.Options.(T)
	return options
}

// RawOptions are the options of a CLI that has none but its own arguments.
type RawOptions struct {
	Args []string `option:"args" permissive:"" help:"More arguments, passed as they are."`
}

// Permissive implements [Options].
func (o RawOptions) Permissive() []string { return PermissiveIn(o) }
