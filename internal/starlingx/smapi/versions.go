package smapi

import "net/http"

type link struct {
	Href string `json:"href"`
	Rel  string `json:"rel"`
}

type version struct {
	ID    string `json:"id"`
	Links []link `json:"links"`
}

// describeVersions answers the two routes that need no token. They tell nothing of the cluster.
func describeVersions(w http.ResponseWriter, r *http.Request, path string) {
	self := func(resource string) []link { return []link{{"http://" + r.Host + "/v1/" + resource, "self"}} }
	v1 := version{ID: "v1", Links: self("")}
	if path == "" {
		respond(w, http.StatusOK, struct {
			Name        string    `json:"name"`
			Description string    `json:"description"`
			Versions    []version `json:"version"`
			Default     version   `json:"default_version"`
		}{"System Management API", "SM's API, served by smd", []version{v1}, v1})
		return
	}
	respond(w, http.StatusOK, struct {
		version
		Nodes         []link `json:"nodes"`
		ServiceGroups []link `json:"service_groups"`
		Services      []link `json:"services"`
		ServiceNode   []link `json:"servicenode"`
		Assignments   []link `json:"sm_sda"`
	}{v1, self("nodes"), self("service_groups"), self("services"), self("servicenode"), self("sm_sda")})
}
