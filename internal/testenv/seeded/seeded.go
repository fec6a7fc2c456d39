// Package seeded, once imported, makes property tests draw the same cases each
// time, unless -rapid.seed says otherwise. A seed of 0 is a random one.
package seeded

import (
	"errors"
	"flag"

	_ "pgregory.net/rapid" // it declares the flags
)

func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}
