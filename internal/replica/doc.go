// Package replica knows which copies of a promotable service are current, and
// which of them may be promoted. It is pure, and moves no data.
//
// # Why no stale copy is promoted
//
// The domain's holder promotes its copy only once the service's record names it
// for this promotion. It writes that by a compare-and-swap, and only if the record
// that it replaces has the copy as current. A mark is a swap of the same record. So a
// mark that was stored either comes first and stops the promotion, or finds that the
// node is the primary, and is refused. The same swap makes stale each copy that is
// offline, so that is stored before the new primary can take a write.
//
// Each choice rests on readings that answer its own Question. A node gives a reading
// that stamp only if the look began after the last active was known to have stopped,
// so no write can have come since. A current copy that has not answered stands in the
// way unless it cannot have a write that the chosen one lacks; see mayPassOver.
//
// # Why a primary's death makes no copy stale
//
// A standby cannot tell a dead primary from a broken link, so it only reports what it
// sees. The primary's node draws the conclusion, and only after a probe of its own copy
// that began after the report came. The same holds for the way back: a copy becomes current
// only on a report that it has followed this very promotion, which the primary has outlived.
// The exception is a primary that is left running though its probe fails or cannot run; see limitUnwatchedWrites.
package replica
