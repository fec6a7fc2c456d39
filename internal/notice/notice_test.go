package notice

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/state"
)

var hooks = &config.Config{Cluster: "edge", Hooks: []config.Hook{
	{Name: "page", On: config.AlarmRaised, Command: []string{"pager"}},
	{Name: "unpage", On: config.AlarmCleared, Command: []string{"pager"}},
	{Name: "hangs", On: config.AlarmRaised, Command: []string{"sleep"}},
	{Name: "drain", On: config.BeforeLock, Command: []string{"drain"}},
}}

// However its tries fail, and though another hook never ends, a command hears of each alarm's changes once and in order.
func TestACommandHearsEverythingInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue []Entry
		want, heard := map[string][]config.HookPoint{}, map[string][]config.HookPoint{}
		for i, subject := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}), 1, 20).Draw(t, "changes") {
			point := []config.HookPoint{config.AlarmRaised, config.AlarmCleared}[len(want[subject])%2]
			want[subject] = append(want[subject], point)
			queue = append(queue, Make(hooks, fmt.Sprintf("%03d", i), state.Notice{Point: point, Alarm: state.AlarmPaused.Raise(subject, ""), Node: "n"})...)
		}
		failures := rapid.SliceOfN(rapid.IntRange(0, 1), 0, 30).Draw(t, "statuses")
		for now := state.Time(1); ; {
			due, next := Due(queue, hooks, "n", now, notBegun)
			due = slices.DeleteFunc(due, func(e Entry) bool { return e.Hook == "hangs" })
			if len(due) == 0 && next == 0 {
				break
			} else if len(due) == 0 {
				now = next
				continue
			}
			e := rapid.SampledFrom(due).Draw(t, "ended")
			result := wire.TaskResult{Status: append(failures, 0)[0]}
			failures = failures[min(1, len(failures)):]
			i := slices.IndexFunc(queue, func(other Entry) bool { return other.ID == e.ID })
			after, done, _ := e.After(result, now)
			queue[i].Notice = after
			if done {
				heard[e.Alarm.Subject] = append(heard[e.Alarm.Subject], e.Point)
				queue = slices.Delete(queue, i, i+1)
			}
		}
		if fmt.Sprint(heard) != fmt.Sprint(want) {
			t.Fatalf("heard %v, want %v", heard, want)
		}
	})
}

func TestAHookThatNeverWorksIsGivenUpAfterAboutADay(t *testing.T) {
	e, now := Entry{Notice: state.Notice{Hook: "page"}}, state.Time(0)
	for done := false; !done; now = e.NextTry {
		e.Notice, done, _ = e.After(wire.TaskResult{Status: 1}, now)
	}
	if took := now.Sub(0); took < 23*time.Hour || took > 25*time.Hour {
		t.Errorf("it was given up after %s", took)
	}
}

func TestAForgedNoticeRunsNoOtherHookAndPassesNoCode(t *testing.T) {
	lock := Entry{Notice: state.Notice{Hook: "drain", Point: config.BeforeLock, Node: "n"}}
	if due, _ := Due([]Entry{lock}, hooks, "n", 1, notBegun); len(due) > 0 {
		t.Errorf("it would run %v", due)
	}
	forged := Entry{Notice: state.Notice{Hook: "page", Point: config.AlarmRaised, Alarm: state.AlarmPaused.Raise("-a[$(id)]", "x\x00\nBcc: y")}}
	if env := strings.Join(forged.Task(hooks).Env, " "); !strings.Contains(env, "SUBJECT=a___id__ ") || strings.ContainsAny(env, "\x00\n") {
		t.Errorf("the hook would get %q", env)
	}
}

func TestTheOldestNoticesOfAHookGiveWay(t *testing.T) {
	var queue []Entry
	for i := range MaxWaiting + 1 {
		queue = append(queue, Make(hooks, fmt.Sprintf("%03d", i), state.Notice{Point: config.AlarmCleared})...)
	}
	if surplus := Surplus(queue, hooks); len(surplus) != 1 || surplus[0].ID != "000-unpage" {
		t.Errorf("the surplus is %v", surplus)
	}
}

func notBegun(Entry) bool { return false }

func TestATryThatHasBegunIsNotCutShortForOlderOnes(t *testing.T) {
	var queue []Entry
	for _, subject := range []string{"a", "b", "c", "d"} {
		queue = append(queue, Make(hooks, subject, state.Notice{Point: config.AlarmCleared, Alarm: state.AlarmPaused.Raise(subject, ""), Node: "n"})...)
	}
	if due, _ := Due(queue, hooks, "n", 1, func(e Entry) bool { return e.ID == queue[3].ID }); due[len(due)-1].ID != queue[3].ID {
		t.Errorf("only %v are due", due)
	}
}
