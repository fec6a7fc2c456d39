//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"smd/test/rig"
)

// followingAgent learns of a new primary only by a notification, as redis does. The file follows@NODE names the one that it replicates.
var followingAgent = strings.NewReplacer(
	"case $1 in", `. $DIR/library@$SMD_NODE
[ $1 = meta-data ] && [ -e $DIR/busy@$SMD_NODE ] && sleep 60
case $1 in`,
	"<parameters/>", `<parameters/><actions><action name="notify"/></actions>`,
	"esac", `notify) [ $OCF_RESKEY_CRM_meta_notify_type-$OCF_RESKEY_CRM_meta_notify_operation != post-promote ] ||
	printf %s $OCF_RESKEY_CRM_meta_notify_promote_uname >$DIR/follows@$SMD_NODE ;;
esac`).Replace(copyAgent)

func newFollowers(t *testing.T) (c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	t.Parallel()
	c = rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", followingAgent)
	c.WriteFile("library@"+c.Nodes[0].Name, "")
	return c, c.Nodes[0], c.Nodes[1]
}

// startFollowersOnSecond returns once the second node is active and all is well.
func startFollowersOnSecond(t *testing.T) (c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	c, first, second = newFollowers(t)
	c.WriteFile("library@"+second.Name, "")
	c.Boot()
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("swact")
	second.Await("all is well", rig.AllIsWell)
	return c, first, second
}

// failsOverToAFollower moves the domain from the second node to the first, which then dies.
func failsOverToAFollower(t *testing.T, c *rig.Cluster, first, second *rig.Node) {
	t.Helper()
	first.MustSmd("swact")
	c.AwaitRunning("web", first)
	followed := rig.Poll(rig.Patience, func() bool { return c.Written("follows@"+second.Name) == first.Name })
	first.Await("the standby's copy is current", copyIs(second, true))
	first.Kill()
	c.AwaitRunning("web", second)
	if !followed {
		t.Error("the promoted copy has never followed the last primary")
	}
}

func TestACopyWhoseAgentLackedItsLibraryAtFirstStillFollows(t *testing.T) {
	c, first, second := newFollowers(t)
	c.Boot()
	c.AwaitRunning("web", first)
	c.Eventually("the standby's copy has failed to start", func() bool { return strings.Contains(second.Log(), "db failed to start") })
	c.WriteFile("library@"+second.Name, "")
	first.MustSmd("service", "reset", "db")
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("swact")
	second.Await("all is well", rig.AllIsWell)
	failsOverToAFollower(t, c, first, second)
}

func TestACopyWhoseMetaDataIsLateStillFollows(t *testing.T) {
	c, first, second := startFollowersOnSecond(t)
	c.WriteFile("busy@"+second.Name, "")
	c.WriteAgent("Copy", followingAgent+"# a new version\n")
	failsOverToAFollower(t, c, first, second)
}

// A shell prints no here-document while /tmp is full, and most agents exit with 0 all the same.
func TestACopyWhoseMetaDataIsEmptyStillFollows(t *testing.T) {
	c, first, second := startFollowersOnSecond(t)
	c.WriteFile("library@"+second.Name, "[ $1 != meta-data ] || exit 0\n")
	c.WriteAgent("Copy", followingAgent+"# a new version\n")
	failsOverToAFollower(t, c, first, second)
}

func TestAnAgentThatKnowsNeitherMetaDataNorNotifyFailsOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", strings.Replace(copyAgent, "meta-data)", "*) exit 2 ;;\nmeta-data)", 1))
	c.Boot()
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	first.Kill()
	c.AwaitRunning("web", second)
}
