package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/text/say"
)

func namesOf[T any](all []T, name func(T) string) []string {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	return names
}

func serviceNames(s api.Status) []string {
	return slices.Compact(namesOf(s.Services, func(s api.Service) string { return s.Name }))
}

func nodeNames(s api.Status) []string {
	return namesOf(s.Nodes, func(n api.Node) string { return n.Name })
}

func domainNames(s api.Status) []string {
	return namesOf(s.Domains, func(d api.Domain) string { return d.Name })
}

func jobNames(s api.Status) []string {
	return namesOf(s.Jobs, func(j api.Job) string { return j.Name })
}

func controllerNames(s api.Status) []string {
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n api.Node) bool { return n.Role == api.RoleWitness })
	return nodeNames(s)
}

func subjectNames(s api.Status) []string {
	return slices.Concat(serviceNames(s), nodeNames(s), domainNames(s))
}

// complete offers names from the running cluster.
func (a *app) complete(names func(api.Status) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		status, _ := a.client().Status(ctx, api.StatusQuery{}) // without a daemon there is nothing to offer
		return slices.DeleteFunc(names(status), func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArg is complete for a command's only argument.
func (a *app) completeArg(names func(api.Status) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(names)(cmd, args, prefix)
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // no such flag
	}
}

// suggestService improves the daemon's error if it is about a misspelt service.
func (a *app) suggestService(ctx context.Context, name string, err error) error {
	if api.CodeOf(err) != api.NotFound {
		return err
	}
	if status, failed := a.client().Status(ctx, api.StatusQuery{}); failed == nil && !slices.Contains(serviceNames(status), name) {
		return noSuch("service", name, serviceNames(status))
	}
	return err
}

func noSuch(kind, name string, known []string) error {
	hint := cmp.Or(say.Suggest(name, known), "; see 'smd status --all'")
	return fmt.Errorf("there is no %s %s%s", kind, say.Quote(name), hint)
}
