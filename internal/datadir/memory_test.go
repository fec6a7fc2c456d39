package datadir

import (
	"reflect"
	"testing"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/services"
)

func TestARecoveryForgetsNoServiceThatHasYetToStop(t *testing.T) {
	dir := t.TempDir()
	unfinished := services.Unfinished{Boot: "this", Outgoing: []config.Service{{Name: "busy"}}}
	if err := WriteMemory(dir, engine.Memory{Promotables: []string{"db"}, Unfinished: unfinished}); err != nil {
		t.Fatal(err)
	}
	if err := ForgetMemory(dir); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadMemory(dir); err != nil || !reflect.DeepEqual(got, engine.Memory{Unfinished: unfinished}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
