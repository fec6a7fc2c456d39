package crmtools

import (
	"encoding/xml"
	"strings"

	"smd/internal/api"
	"smd/internal/attribute"
	"smd/internal/driver/agent/toolenv"
)

// The XML of crm_mon. Agents grep it, so the order of the attributes matters, and so does one element to a line.
type (
	monitor struct {
		XMLName   xml.Name
		Nodes     []monitorNode     `xml:"nodes>node"`
		Resources []monitorResource `xml:"resources>resource"`
	}
	monitorNode struct {
		Name    string `xml:"name,attr"`
		ID      string `xml:"id,attr"`
		Online  bool   `xml:"online,attr"`
		Standby bool   `xml:"standby,attr"`
		Unclean bool   `xml:"unclean,attr"`
		Type    string `xml:"type,attr"`
	}
	monitorResource struct {
		ID       string `xml:"id,attr"`
		Agent    string `xml:"resource_agent,attr"`
		Role     string `xml:"role,attr"`
		Active   bool   `xml:"active,attr"`
		Orphaned bool   `xml:"orphaned,attr"`
		Failed   bool   `xml:"failed,attr"`
		Node     struct {
			Name string `xml:"name,attr"`
		} `xml:"node"`
	}
)

// crmMon shows the controllers, and the copies of the agent's own service.
func (t *tool) crmMon(args []string) error {
	flags := newFlags(nil)
	flags.BoolP("one-shot", "1", false, "")
	flags.BoolP("inactive", "r", false, "")
	older := flags.BoolP("as-xml", "X", false, "")
	format := flags.String("output-as", "", "")
	if err := parse(flags, args); err != nil {
		return err
	}
	m := monitor{XMLName: xml.Name{Local: "pacemaker-result"}}
	if *older {
		m.XMLName.Local = "crm_mon"
	} else if *format != "xml" {
		return unsupported("it prints only XML; people use 'smd status'")
	}
	view, err := t.cluster.view()
	if err != nil {
		return err
	}
	agent := "ocf:" + t.getenv("OCF_RESOURCE_PROVIDER") + ":" + t.getenv("OCF_RESOURCE_TYPE")
	for _, member := range view.Members {
		m.Nodes = append(m.Nodes, monitorNode{Name: member.Name, ID: member.Name, Online: member.Online, Type: "member"})
		if member.Role != string(attribute.Stopped) {
			r := monitorResource{ID: t.instance(), Agent: agent, Role: member.Role, Active: true}
			r.Node.Name = member.Name
			m.Resources = append(m.Resources, r)
		}
	}
	text, err := xml.MarshalIndent(m, "", "  ")
	t.printf("%s\n", text)
	return err
}

func (t *tool) crmNode(args []string) error {
	flags := newFlags(nil)
	flags.BoolP("name", "n", false, "")
	flags.BoolP("partition", "p", false, "")
	flags.BoolP("quorum", "q", false, "")
	if err := parse(flags, args); err != nil {
		return err
	}
	question, err := chosen(flags, "name", "partition", "quorum")
	switch {
	case err != nil:
		return err
	case question == "":
		return unsupported("it takes --name, --partition or --quorum")
	case question == "name":
		t.printf("%s\n", t.node())
		return nil
	}
	view, err := t.cluster.view()
	switch {
	case question == "quorum" && view.Quorum:
		t.printf("1\n")
	case question == "quorum" && (err == nil || troubleOf(err) == toolenv.NoQuorum):
		t.printf("0\n")
	case err != nil:
		return err
	default:
		t.printf("%s\n", strings.Join(online(view), " "))
	}
	return nil
}

func online(view api.AgentView) []string {
	var names []string
	for _, m := range view.Members {
		if m.Online {
			names = append(names, m.Name)
		}
	}
	return names
}

// cibadmin prints an empty CIB. The agents' library only passes that on to crm_mon.
func (t *tool) cibadmin(args []string) error {
	flags := newFlags(nil)
	query := flags.BoolP("query", "Q", false, "")
	if err := parse(flags, args); err != nil {
		return err
	}
	if !*query {
		return unsupported("it has no CIB")
	}
	t.printf("<cib crm_feature_set=%q validate-with=\"none\"/>\n", toolenv.FeatureSet)
	return nil
}

// pacemakerd prints a version. Only then do agents ask crm_node for the node's name, and not uname.
func (t *tool) pacemakerd(args []string) error {
	flags := newFlags(nil)
	version := flags.BoolP("version", "$", false, "")
	if err := parse(flags, args); err != nil {
		return err
	}
	if !*version {
		return unsupported("it only prints a version")
	}
	t.printf("Pacemaker %s\n", toolenv.Version)
	return nil
}
