package state

// StarlingX's alarm IDs.
const (
	idHostLocked     = "200.001"
	idGroupFailed    = "400.001"
	idRedundancyLost = "400.002"
	idPeerLost       = "400.005"
)

// The kinds of alarm. The tables in docs/reference/alarms.md and the API's enums are made from this list.
var (
	AlarmNoQuorum = declareAlarm(AlarmInfo{
		Name: "no-quorum", Topic: TopicCluster, Severity: Critical,
		When: "The node that you asked is out of touch with a majority.",
		Next: "systemctl start smd   # on NODE",
	})
	AlarmSecondCluster = declareAlarm(AlarmInfo{
		Name: "second-cluster", Topic: TopicCluster, Severity: Critical,
		When: "A node is in [another cluster of the same name](../howto/disaster.md#two-clusters-of-one-name), or its etcd is not its cluster's.",
		Next: "systemctl stop smd && mv -T DIR DIR.old && systemctl start smd   # on NODE, with the config file of the cluster to keep",
	})
	AlarmStoreWentBack = declareAlarm(AlarmInfo{
		Name: "store-went-back", Topic: TopicCluster, Severity: Critical,
		When: "etcd holds a copy or an older state of the cluster, and a controller that may still be active has not reported since.",
		Next: "smd node confirm-down NODE   # once you have seen that it is off",
	})
	AlarmStoreReadOnly = declareAlarm(AlarmInfo{
		Name: "store-read-only", Topic: TopicCluster, Severity: Critical,
		When: "etcd [refuses a node's writes](../howto/etcd.md#as-the-store), since it is full or the user lacks the permission. Nothing can fail over.",
		Next: "etcdctl alarm list   # if that shows none, check the role of smd's user",
	})
	AlarmNoCurrentCopy = declareAlarm(AlarmInfo{
		Name: "no-current-copy", Topic: TopicServices, Severity: Critical, ID: idGroupFailed,
		When: "No copy of a promotable service is known to have [every acknowledged write](../explanation/replicas.md#when-no-copy-is-current), so none is promoted.",
		Next: "smd replica list",
	})
	AlarmCopyStale = declareAlarm(AlarmInfo{
		Name: "copy-stale", Topic: TopicServices, Severity: Major, ID: idRedundancyLost,
		When: "A controller's copy of a promotable service is [stale](../explanation/replicas.md#current-and-stale), so no failover can go there.",
		Next: "smd why SERVICE",
		Then: "smd logs SERVICE --node NODE",
	})
	AlarmCopyUnguarded = declareAlarm(AlarmInfo{
		Name: "copy-unguarded", Topic: TopicServices, Severity: Major, ID: idRedundancyLost,
		When: "A DRBD resource [lacks the handlers](../howto/drbd.md#without-the-handlers), so smd promotes no standby after the primary's death.",
		Next: "less /usr/share/doc/smd/docs/howto/drbd.md   # and add the handlers",
	})
	AlarmSplitBrain = declareAlarm(AlarmInfo{
		Name: "split-brain", Topic: TopicServices, Severity: Critical, ID: idGroupFailed,
		When: "A DRBD resource has given up its connection, as it does after a [split brain](../howto/drbd.md#a-split-brain).",
		Next: "drbdadm status   # on each controller",
	})
	AlarmNoActive = declareAlarm(AlarmInfo{
		Name: "no-active", Topic: TopicCluster, Severity: Critical, ID: idRedundancyLost,
		When: "No controller runs the domain, and none may claim it now.",
		Next: "smd why NODE",
	})
	AlarmTakeoverBlocked = declareAlarm(AlarmInfo{
		Name: "takeover-blocked", Topic: TopicCluster, Severity: Critical, ID: idRedundancyLost,
		When: "The last active may still run something, and only a [fence or your word](../explanation/fencing.md) ends the wait.",
		Next: "smd node confirm-down NODE --epoch EPOCH",
	})
	AlarmFenceFailed = declareAlarm(AlarmInfo{
		Name: "fence-failed", Topic: TopicCluster, Severity: Critical,
		When: "A node must be fenced, and an attempt has failed. smd keeps trying.",
		Next: "smd node fence --test NODE",
	})
	AlarmFenceDevice = declareAlarm(AlarmInfo{
		Name: "fence-device", Topic: TopicCluster, Severity: Major,
		When: "A node's fence device does not answer, has never said that the running node is on, or has said that it is off.",
		Next: "smd node fence --test NODE",
	})
	AlarmWatchdog = declareAlarm(AlarmInfo{
		Name: "watchdog", Topic: TopicCluster, Severity: Major,
		When: "A controller has a `watchdog` in the config, but its guard has not armed one that it can count on.",
		Next: "wdctl DEVICE   # on NODE",
	})
	AlarmNoStandby = declareAlarm(AlarmInfo{
		Name: "no-standby", Topic: TopicCluster, Severity: Major, ID: idRedundancyLost,
		When: "No other controller is fit to take over, or no quorum would outlive the active.",
		Next: "smd why NODE",
	})
	AlarmSwactBudgetSpent = declareAlarm(AlarmInfo{
		Name: "swact-budget-spent", Topic: TopicCluster, Severity: Major,
		When: "The domain has had all the recovery swacts of its window. A planned swact refills the budget.",
		Next: "smd swact --domain DOMAIN",
	})
	AlarmMisplaced = declareAlarm(AlarmInfo{
		Name: "misplaced", Topic: TopicCluster, Severity: Major,
		When: "A change of `nodes` or `apart_from` calls for a swact that [cannot be made now](../explanation/placement.md#changing-a-rule). The domain runs on meanwhile.",
		Next: "smd why NODE",
	})
	AlarmNodeHeldDown = declareAlarm(AlarmInfo{
		Name: "node-held-down", Topic: TopicCluster, Severity: Major,
		When: "A node has died or lost its lease three times in a row soon after becoming active, and is the last choice.",
		Next: "journalctl --since -1h -p warning   # on NODE",
	})
	AlarmNodeCheckFailing = declareAlarm(AlarmInfo{
		Name: "node-check-failing", Topic: TopicCluster, Severity: Major,
		When: "A controller fails one of the domain's own checks.",
		Next: "smd events NODE --kind node-check-failed --verbose",
	})
	AlarmNodeOffline = declareAlarm(AlarmInfo{
		Name: "node-offline", Topic: TopicCluster, Severity: Major, ID: idPeerLost,
		When: "A node holds no lease.",
		Next: "systemctl start smd   # on NODE",
	})
	AlarmLinkDown = declareAlarm(AlarmInfo{
		Name: "link-down", Topic: TopicCluster, Severity: Major, ID: idPeerLost,
		When: "A link to a node that is online has been down for a lease's length.",
		Next: "ping -c 3 HOST   # on NODE; if that answers, a firewall blocks port PORT; if not, check the cables",
	})
	AlarmLinkSlow = declareAlarm(AlarmInfo{
		Name: "link-slow", Topic: TopicCluster, Severity: Major,
		When: "Two nodes are [too far apart](config.md#timing) for the cluster's timing. The reason names one that would do.",
		Next: "smd config apply FILE   # with that timing, unless the network is at fault",
	})
	AlarmGuardExposed = declareAlarm(AlarmInfo{
		Name: "guard-exposed", Topic: TopicCluster, Severity: Major,
		When: "A guard outside systemd cannot start its [sentinel](drivers.md#the-guard).",
		Next: "ls -l /bin/sh   # on NODE",
	})
	AlarmPaused = declareAlarm(AlarmInfo{
		Name: "paused", Topic: TopicCluster, Severity: Major,
		When: "`smd pause` is in force.",
		Next: "smd resume   # once the work that it is for has ended",
	})
	AlarmServiceDown = declareAlarm(AlarmInfo{
		Name: "service-down", Topic: TopicServices, Severity: Critical, ID: idGroupFailed, SeverityVaries: "the highest `impact` of what is down",
		When: "A service has [not run for 5 s](../explanation/monitoring.md#a-service-that-is-down), and no other alarm tells of that. In a slow swact the subject is the domain.",
		Next: "smd why SERVICE",
		Then: "smd logs SERVICE --node NODE",
	})
	AlarmCrashLoop = declareAlarm(AlarmInfo{
		Name: "crash-loop", Topic: TopicServices, Severity: Critical, ID: idGroupFailed, SeverityVaries: "the service's `impact`",
		When: "The service is [quarantined](../explanation/concepts.md#restart-budgets-and-crash-loops).",
		Next: "smd why SERVICE",
		Then: "smd service reset SERVICE   # once you have mended the cause on each node; smd also tries again by itself, and 'smd logs SERVICE' has more output",
	})
	AlarmStopFailed = declareAlarm(AlarmInfo{
		Name: "stop-failed", Topic: TopicServices, Severity: Critical, ID: idGroupFailed,
		When: "A stop has failed, so the service may still run.",
		Next: "smd why SERVICE",
		Then: "smd logs SERVICE --node NODE",
	})
	AlarmAddressConflict = declareAlarm(AlarmInfo{
		Name: "address-conflict", Topic: TopicServices, Severity: Major, ID: idGroupFailed,
		When: "[Another host answers](drivers.md#another-host-with-the-address) for a floating address, so clients may reach either. The reason has its hardware address.",
		Next: "ip neigh | grep MAC   # on NODE, for that host's other addresses; or look for it on the switch",
	})
	AlarmUnprotected = declareAlarm(AlarmInfo{
		Name: "unprotected", Topic: TopicServices, Severity: Major, ID: idRedundancyLost,
		When: "A unit [needs its own stop](drivers.md#units-that-a-kill-does-not-end) on a controller with no watchdog, fence agent or `assume_stopped_after`, so no failover from there is automatic.",
		Next: "smd config show   # then add one of the three",
	})
	AlarmFailedOnStandby = declareAlarm(AlarmInfo{
		Name: "failed-on-standby", Topic: TopicServices, Severity: Minor, ID: idGroupFailed,
		When: "The service runs on the active, but spent its restart budget on another controller.",
		Next: "smd service reset SERVICE   # once you have mended the cause on NODE; 'smd logs SERVICE --node NODE' has more output",
	})
	AlarmServiceDegraded = declareAlarm(AlarmInfo{
		Name: "service-degraded", Topic: TopicServices, Severity: Minor, ID: idGroupFailed,
		When: "The service's status is `degraded`.",
		Next: "smd why SERVICE",
		Then: "smd logs SERVICE --node NODE",
	})
	AlarmServiceStopped = declareAlarm(AlarmInfo{
		Name: "service-stopped", Topic: TopicServices, Severity: Minor,
		When: "`smd service stop` is in force.",
		Next: "smd service start SERVICE",
	})
	AlarmUnmanaged = declareAlarm(AlarmInfo{
		Name: "unmanaged", Topic: TopicServices, Severity: Minor,
		When: "`smd service unmanage` is in force.",
		Next: "smd service manage SERVICE",
	})
	AlarmNodeLocked = declareAlarm(AlarmInfo{
		Name: "node-locked", Topic: TopicMaintenance, Severity: Minor, ID: idHostLocked,
		When: "A node is [locked](../explanation/maintenance.md).",
		Next: "smd unlock NODE   # once the work that it is for has ended",
	})
	AlarmNodeBarred = declareAlarm(AlarmInfo{
		Name: "node-barred", Topic: TopicMaintenance, Severity: Minor,
		When: "A controller that is not locked is [barred](readiness.md#bars) from becoming active.",
		Next: "smd node unbar NODE   # once the cause is gone",
	})
	AlarmNodeNotReady = declareAlarm(AlarmInfo{
		Name: "node-not-ready", Topic: TopicMaintenance, Severity: Minor,
		When: "One of a controller's [readiness files](readiness.md) keeps it from running anything.",
		Next: "ls -l FILE   # on NODE; smd follows the file by itself",
	})
	AlarmLockStuck = declareAlarm(AlarmInfo{
		Name: "lock-stuck", Topic: TopicMaintenance, Severity: Major,
		When: "A lock or an unlock has been in one phase for 5 minutes, or an unlocked node may still be cordoned after that long.",
		Next: "smd why NODE",
		Then: "smd unlock NODE   # to give the lock up",
	})
	AlarmJobStuck = declareAlarm(AlarmInfo{
		Name: "job-stuck", Topic: TopicMaintenance, Severity: Minor,
		When: "A job without a deadline has shown no progress for an hour. At most ten are raised.",
		Next: "smd job cancel JOB",
	})
	AlarmStrategyAbortFailed = declareAlarm(AlarmInfo{
		Name: "strategy-abort-failed", Topic: TopicStrategies, Severity: Critical,
		When: "The abort of a [strategy](strategies.md) has failed.",
		Next: "smd strategy retry   # once you have mended the cause",
	})
	AlarmStrategyUndoOwed = declareAlarm(AlarmInfo{
		Name: "strategy-undo-owed", Topic: TopicStrategies, Severity: Major,
		When: "An aborted strategy still owes a node an undo.",
		Next: "smd strategy retry   # once the node is back",
	})
	AlarmStrategyPaused = declareAlarm(AlarmInfo{
		Name: "strategy-paused", Topic: TopicStrategies, Severity: Major,
		When: "A strategy is paused, and waits for you.",
		Next: "smd strategy retry   # once you have mended the cause",
	})
	AlarmStrategyStuck = declareAlarm(AlarmInfo{
		Name: "strategy-stuck", Topic: TopicStrategies, Severity: Major,
		When: "A step is 10 s past its deadline, and no node with quorum has said so.",
		Next: "smd strategy show",
	})
	AlarmStrategyFailed = declareAlarm(AlarmInfo{
		Name: "strategy-failed", Topic: TopicStrategies, Severity: Minor,
		When: "A strategy has failed, and no other alarm of a strategy applies.",
		Next: "smd strategy delete",
	})
	AlarmNodeRemoved = declareAlarm(AlarmInfo{
		Name: "node-removed", Topic: TopicSetup, Severity: Critical,
		When: "The node that you asked is no longer in the cluster's config, and runs nothing.",
		Next: "systemctl disable --now smd smd-guard",
	})
	AlarmNameTaken = declareAlarm(AlarmInfo{
		Name: "name-taken", Topic: TopicSetup, Severity: Critical,
		When: "Another daemon holds the lease of the node that you asked, so this one runs nothing. It may be a clone.",
		Next: "smd members",
	})
	AlarmCertificateExpired = declareAlarm(AlarmInfo{
		Name: "certificate-expired", Topic: TopicSetup, Severity: Critical,
		When: "The node's [certificate](../howto/certificates.md) has expired, so it can make no new connection to a peer.",
		Next: "smd certs renew --help",
	})
	AlarmCertificateExpiring = declareAlarm(AlarmInfo{
		Name: "certificate-expiring", Topic: TopicSetup, Severity: Minor, SeverityVaries: "minor; major in the last 7 days",
		When: "The node's certificate expires within 30 days.",
		Next: "smd certs renew --help",
	})
	AlarmCertificateUnusable = declareAlarm(AlarmInfo{
		Name: "certificate-unusable", Topic: TopicSetup, Severity: Major,
		When: "The node cannot use the certificate files that it has now.",
		Next: "smd certs renew --help",
	})
	AlarmNoNetwork = declareAlarm(AlarmInfo{
		Name: "no-network", Topic: TopicSetup, Severity: Major,
		When: "The node cannot set up its connections to its peers.",
		Next: "journalctl -u smd   # on NODE",
	})
	AlarmDisk = declareAlarm(AlarmInfo{
		Name: "disk", Topic: TopicSetup, Severity: Major,
		When: "The data directory is full, hung or cannot be written.",
		Next: "df -h DIR   # on NODE",
	})
	AlarmDataDirLost = declareAlarm(AlarmInfo{
		Name: "data-dir-lost", Topic: TopicSetup, Severity: Critical,
		When: "The data directory was deleted or replaced under the running daemon, which stores nothing more.",
		Next: "smd backup FILE   # on NODE; then restart smd there with an empty data directory, one node at a time",
	})
	AlarmStoreDiverged = declareAlarm(AlarmInfo{
		Name: "store-diverged", Topic: TopicSetup, Severity: Major,
		When: "A node's copy of the store [differed from the leader's](../explanation/store.md#replicas-that-differ) and was replaced, so acknowledged changes may be lost.",
		Next: "rm FILE   # on NODE, once you have checked the locks, the jobs and the config",
	})
	AlarmCannotRun = declareAlarm(AlarmInfo{
		Name: "cannot-run", Topic: TopicSetup, Severity: Major,
		When: "The node lacks something that a service needs, such as its program or agent. Each node looks every 10 s.",
		Next: "scp -p HOST:FILE FILE   # on NODE, for a missing program; or install its package",
	})
	AlarmHookFailing = declareAlarm(AlarmInfo{
		Name: "hook-failing", Topic: TopicSetup, Severity: Major,
		When: "An [alarm hook](../howto/alarm-hooks.md) has failed three times for one alarm. smd keeps trying.",
		Next: "smd events HOOK --kind hook-failed --verbose",
	})
	AlarmConfigDrift = declareAlarm(AlarmInfo{
		Name: "config-drift", Topic: TopicSetup, Severity: Minor,
		When: "The node's config file cannot be read, or differs from the [stored config](../howto/change-config.md).",
		Next: "smd config diff FILE   # on NODE",
	})
	AlarmConfigUnusable = declareAlarm(AlarmInfo{
		Name: "config-unusable", Topic: TopicSetup, Severity: Major,
		When: "The node cannot use the stored config. Compare the versions in `smd members`.",
		Next: "smd members",
	})
	AlarmConfigUnvouched = declareAlarm(AlarmInfo{
		Name: "config-unvouched", Topic: TopicSetup, Severity: Major,
		When: "No controller that the node trusts has [vouched](../explanation/security.md#what-controllers-vouch-for) for the stored config. The node keeps the one that it has.",
		Next: "smd config apply FILE   # on a controller",
	})
	AlarmStrategyUnvouched = declareAlarm(AlarmInfo{
		Name: "strategy-unvouched", Topic: TopicSetup, Severity: Major,
		When: "No controller has [vouched](../explanation/security.md#what-controllers-vouch-for) for the stored strategy as it stands. The node runs none of its steps.",
		Next: "smd strategy delete --force   # on a controller",
	})
	AlarmRecordUnreadable = declareAlarm(AlarmInfo{
		Name: "record-unreadable", Topic: TopicSetup, Severity: Major,
		When: "A stored record cannot be read, and what depends on it is stalled.",
		Next: "smd version",
	})
)
