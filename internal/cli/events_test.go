package cli

import (
	"testing"
	"time"
)

func TestSinceTakesAnAgeOrATime(t *testing.T) {
	now := time.Date(2030, 1, 31, 2, 0, 0, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]string{
		"90m": "2030-01-31 00:30:00", "3d": "2030-01-28 02:00:00", "01:15": "2030-01-31 01:15:00", "23:00:30": "2030-01-30 23:00:30",
		"2030-01-02": "2030-01-02 00:00:00", "2030-01-02 03:04": "2030-01-02 03:04:00", "2030-01-02T03:04:05Z": "2030-01-02 04:04:05",
		"": "", "-1h": "", "7": "", "yesterday": "",
	} {
		got, err := parseSince(text, now)
		if (err != nil) != (want == "") || (err == nil && got.In(now.Location()).Format(time.DateTime) != want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
