package guard_test

import (
	"os"
	"testing"

	"smd/internal/guard/guardtest"
)

func TestMain(m *testing.M) {
	guardtest.MainIfGuard()
	os.Exit(m.Run())
}
