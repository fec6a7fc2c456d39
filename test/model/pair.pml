/*
 * Two controllers without a witness that have lost each other, and both live.
 *
 * Node 0 is the active. Time passes in ticks, and the two may notice the loss a tick apart.
 * A status takes a tick. A power-off that a device has accepted takes effect a tick or half a turn
 * later, whatever becomes of its sender. The way to each device may fail and return at any time.
 * Either node may be paused from the loss on, for up to a round. The two must never both be off.
 *
 *   SHARED       both devices are lost together with the link, and return together. The active is not paused, and must win.
 *   FLAPS        nobody is paused, but quorum returns and goes again. With SHARED, the active may get no answer meanwhile.
 *   RETRIES      breaks the rule of turns: each node just tries again after a pause that doubles
 *   FROM_NOTICE  breaks the rule of stalls: a paused node counts its turns from when it runs again
 *   NO_HOLD      breaks a rule of flaps: a node does not wait for its peer's power-off to land
 *   NO_DOUBT     breaks a rule of flaps: the standby takes it that the active counts anew as well
 */
#ifdef FLAPS
#define FIRST  0 /* a lease that is too short for a power-off to land in */
#else
#define FIRST  2 /* the lease */
#endif
#define TURN   6 /* the delay */
#define WINDOW (TURN / 3)
#define ROUND  (4 * TURN)
#define LANDING (TURN / 2)
#if defined(FLAPS) && !defined(SHARED)
/* The rounds repeat, and devices that come and go at will make the search long. */
#define LAST_FLAP (2 * TURN)
#define END       (2 * ROUND)
#else
#define LAST_FLAP ROUND
#define END       (3 * ROUND)
#endif

byte now;
bool off[2];
byte late[2];    /* from when the node counts its turns */
byte pausedFor[2], sitsOutFor[2]; /* the ticks until it runs again, and until it may send */
bool reaches[2]; /* whether it can reach its peer's device */
byte landsIn[2]; /* the ticks until its accepted power-off takes effect */
bool flapped;
bool doubts;     /* whether quorum was back too briefly for the standby to know the active's turns */

#ifdef RETRIES
byte retryAt[2], pause[2];
#else
bool answers[2];
/* Whether a status of the standby has failed, and from when it takes the devices to have been back. */
bool failed;
byte since;
#endif

#define silence(n) (now - late[n])

inline send(n) {
	if :: landsIn[n] = 1 :: landsIn[n] = LANDING fi
}

#ifdef RETRIES
inline act(n) {
	if
	:: silence(n) < FIRST + n * TURN || now < retryAt[n]
	:: else ->
		if
		:: reaches[n] -> send(n)
		:: else ->
			pause[n] = (pause[n] == 0 -> 2 : 2 * pause[n]);
			retryAt[n] = now + pause[n]
		fi
	fi
}
#else
#define inRound(n)    ((silence(n) - FIRST) % ROUND)
#define roundBegan(n) (silence(n) - inRound(n))
#define ownTurn(n)    (silence(n) >= FIRST && inRound(n) >= n * TURN && inRound(n) <= n * TURN + WINDOW)
#define activeHadItsChance(n) (n == 0 || since + doubts * ROUND <= roundBegan(n) + WINDOW / 2)

inline act(n) {
	if
	:: sitsOutFor[n] == 0 && answers[n] && ownTurn(n) && activeHadItsChance(n) && reaches[n] -> send(n)
	:: else
	fi;
	/* The status of this tick. After a failure, the peer gets the time for one that fails and one that succeeds. */
	if
	:: n == 1 && reaches[n] && !answers[n] -> since = silence(n) + (failed -> 3 : 1)
	:: n == 1 && !reaches[n] -> failed = true; since = 0
	:: else
	fi;
	answers[n] = reaches[n]
}
#endif

inline step(n) {
	if :: !off[n] && !off[1 - n] && landsIn[n] == 0 && now >= late[n] && pausedFor[n] == 0 -> act(n) :: else fi;
	if :: pausedFor[n] > 0 -> pausedFor[n]-- :: else fi;
	if :: sitsOutFor[n] > 0 -> sitsOutFor[n]-- :: else fi
}

/* A node that was paused still counts from the loss. After more than a lease it sits out a round. */
inline stall(n) {
	do
	:: pausedFor[n] < ROUND -> pausedFor[n]++
	:: break
	od;
#ifdef FROM_NOTICE
	late[n] = late[n] + pausedFor[n];
#endif
	sitsOutFor[n] = (pausedFor[n] > FIRST -> pausedFor[n] + ROUND : 0)
}

#ifdef FLAPS
inline countAnew(n, lasts) {
	if :: late[n] = now + lasts :: late[n] = now + lasts + 1 fi;
	answers[n] = false;
#ifndef NO_HOLD
	sitsOutFor[n] = LANDING
#endif
}

/* Quorum returns for that many ticks. If it lasts until a power-off has landed, the active is answered. */
inline flap(lasts) {
	flapped = true;
	countAnew(1, lasts);
	failed = false;
	since = 0;
#ifndef NO_DOUBT
	doubts = lasts < LANDING;
#endif
	if
	:: countAnew(0, lasts)
#ifdef SHARED
	:: lasts < LANDING
#endif
	fi
}
#endif

inline land(n) {
	if :: landsIn[n] == 1 -> off[1 - n] = true :: else fi;
	if :: landsIn[n] > 0 -> landsIn[n]-- :: else fi
}

#define decided ((off[0] || off[1]) && landsIn[0] == 0 && landsIn[1] == 0)

active proctype pair() {
	if :: late[0] = 1 :: late[1] = 1 :: skip fi;
#if defined(FLAPS)
#elif defined(SHARED)
	stall(1);
#else
	if :: stall(0) :: stall(1) fi;
#endif
	do
	:: now < END && !decided -> atomic {
#ifdef SHARED
		if :: reaches[0] = true; reaches[1] = true :: skip fi;
#else
		if :: reaches[0] = true :: reaches[0] = false fi;
		if :: reaches[1] = true :: reaches[1] = false fi;
#endif
#ifdef FLAPS
		if
		:: !flapped && now < LAST_FLAP && now >= late[0] && now >= late[1] -> if :: flap(0) :: flap(1) :: flap(LANDING) fi
		:: skip
		fi;
#endif
		step(0);
		step(1);
		now++;
		land(0);
		land(1);
		assert(!(off[0] && off[1]));
#ifdef SHARED
		assert(!off[0])
#else
		reaches[0] = false;
		reaches[1] = false
#endif
	}
	:: else -> break
	od
}
