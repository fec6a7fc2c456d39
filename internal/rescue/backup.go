package rescue

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"smd/internal/api"
	"smd/internal/ha"
	"smd/internal/text/textfile"
)

const (
	backupFormat = 1
	// MaxBackup bounds a backup file.
	MaxBackup = 256 << 20
)

type backupFile struct {
	Format int `json:"smd_backup"`
	// Sum covers the records and not their layout, so a file that was only reformatted still passes.
	Sum string `json:"sha256"`
	api.Backup
}

func sum(b api.Backup) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", b.Cluster)
	for _, key := range slices.Sorted(maps.Keys(b.Records)) {
		fmt.Fprintf(h, "%d:%s%d:%s", len(key), key, len(b.Records[key]), b.Records[key])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Encode returns a backup as a file.
func Encode(b api.Backup) []byte {
	data, _ := json.MarshalIndent(backupFile{backupFormat, sum(b), b}, "", " ") // it holds plain data only
	return append(data, '\n')
}

// Decode reads a backup file, and refuses one that is damaged or of a newer format.
func Decode(name string, r io.Reader) (api.Backup, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBackup+1))
	if err != nil {
		return api.Backup{}, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(data) > MaxBackup {
		return api.Backup{}, fmt.Errorf("%s is larger than a backup can be (%d MiB)", name, MaxBackup>>20)
	}
	var f backupFile
	err = json.Unmarshal([]byte(textfile.Decode(data)), &f)
	switch {
	case f.Format > backupFormat:
		return api.Backup{}, fmt.Errorf("%s has format %d and this smd knows only %d: use a newer smd", name, f.Format, backupFormat)
	case err != nil:
		return api.Backup{}, fmt.Errorf("%s is not a whole backup of smd: %w", name, err)
	case f.Format < 1:
		return api.Backup{}, fmt.Errorf("%s is not a file that 'smd backup' wrote", name)
	case f.Sum != sum(f.Backup):
		return api.Backup{}, fmt.Errorf("%s is damaged: its checksum does not match; use another backup", name)
	}
	return f.Backup, nil
}

func entriesOf(records map[string]string) []ha.Entry {
	entries := make([]ha.Entry, 0, len(records))
	for _, key := range slices.Sorted(maps.Keys(records)) {
		entries = append(entries, ha.Entry{Key: key, Value: []byte(records[key]), Rev: 1})
	}
	return entries
}
