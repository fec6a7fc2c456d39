/*
 * A takeover from an active that a majority has lost: the lease, the watchdog and the fence.
 *
 * Time passes in ticks, and anything else may happen between two of them. The active runs a
 * process, which its guard kills at the deadline, and a mount, whose stop may never succeed.
 * Its watchdog may be missing or be changed, and its fence device may be on the wrong outlet.
 * The claim must find neither of the two running.
 *
 * Each macro below breaks one rule:
 *   FROM_REPLY    the deadline counts from the answer to a renewal, not from its sending
 *   TRUST_CONFIG  the record counts on the configured watchdog, armed or not
 *   GUARD_FIRST   the guard takes a new watchdog setting before the record stops counting on the old
 *   TRUST_DEVICE  a fence counts though its device has never said "on"
 *   NO_OWN_CLOCK  the wait goes by cluster time alone, which may jump
 */
#define LEASE   4
#define MARGIN  1
#define LONGEST 5 /* the longest watchdog timeout */

/* The active. */
bool on = true, process = true, mount = true, lapsed;
byte deadline = LEASE - MARGIN;
byte configured = 2, setting = 2; /* the watchdog's timeout in the config, and in the guard */
byte armed;                       /* the timeout of the armed device, or 0 */
byte starved;
bool deviceExists, wrongOutlet;

/* The one renewal that is under way. */
mtype = { none, sent, granted };
mtype renewal = none;
byte age;

/* The store. A wait of 0 is for ever. */
byte leaseLeft = LEASE, wait;
bool confirmed, knownOff;

/* The standby's wait, by cluster time and by its own clock. */
byte clusterWaited, ownWaited;

inline tick() {
	if :: deadline > 0 -> deadline-- :: else fi;
	if :: leaseLeft > 0 -> leaseLeft--
	   :: else ->
		if :: clusterWaited <= LONGEST -> clusterWaited++ :: else fi;
		if :: ownWaited <= LONGEST -> ownWaited++ :: else fi
	fi;
	if :: renewal != none && age < LEASE -> age++ :: else fi;
	if :: lapsed && mount && armed > 0 && on -> starved++ :: else fi;
	if :: armed > 0 && starved >= armed -> on = false :: else fi;
	if :: deadline == 0 -> lapsed = true; process = false :: else fi
}

#define holds (on && !lapsed && leaseLeft > 0)

#ifdef FROM_REPLY
#define EARNED (LEASE - MARGIN)
#else
#define EARNED (LEASE - MARGIN - age)
#endif

#ifdef TRUST_CONFIG
#define COUNTED configured
#else
#define COUNTED (setting == configured -> armed : 0)
#endif

#ifdef GUARD_FIRST
#define MAY_CHANGE true
#else
#define MAY_CHANGE (wait == 0)
#endif

#ifdef TRUST_DEVICE
#define DEVICE_COUNTS true
#else
#define DEVICE_COUNTS confirmed
#endif

#ifdef NO_OWN_CLOCK
#define WAITED (wait > 0 && clusterWaited >= wait)
#else
#define WAITED (wait > 0 && clusterWaited >= wait && ownWaited >= wait)
#endif

active proctype site() {
	if :: deviceExists = true :: skip fi;
	if :: wrongOutlet = true :: skip fi;
	do
	:: atomic { tick() }

	/* The lease. Each message may be late or lost. */
	:: atomic { on && !lapsed && renewal == none -> renewal = sent; age = 0 }
	:: atomic { renewal == sent && leaseLeft > 0 -> renewal = granted; leaseLeft = LEASE }
	:: atomic { renewal == granted && !lapsed ->
		if :: EARNED > deadline -> deadline = EARNED :: else fi;
		renewal = none }
	:: atomic { renewal != none -> renewal = none }

	/* The watchdog, and the record that counts on it. */
	:: atomic { if :: configured = 0 :: configured = 2 :: configured = LONGEST fi }
	:: atomic { on && !lapsed && MAY_CHANGE -> setting = configured; armed = (deviceExists -> setting : 0) }
	:: atomic { holds -> wait = COUNTED }
	:: atomic { lapsed -> mount = false }

	/* The fence. A wrong outlet always says "off". */
	:: atomic { holds && !wrongOutlet -> confirmed = true }
	:: atomic { leaseLeft == 0 && DEVICE_COUNTS -> on = on && wrongOutlet; knownOff = true }

	/* A node returns with a later time. */
	:: atomic { leaseLeft == 0 -> clusterWaited = LONGEST + 1 }

	/* A domain of processes alone is claimed as the lease ends, and any other after a wait or a fence. */
	:: atomic { leaseLeft == 0 -> assert(!on || !process) }
	:: atomic { leaseLeft == 0 && (knownOff || WAITED) -> assert(!on || !mount) }
	od
}
