package main

func init() {
	const fence = "./internal/guard/fence"
	mutants = append(mutants, []mutant{{
		name: "fabric-fence-is-no-power-off", file: "internal/guard/fence/metadata.go",
		old: "	case t.Fabric:", replacement: "	case false:",
		pkg: fence, test: "TestAnAgentThatCannotConfirmAPowerOffIsNotUsed", symptom: "is a fabric fence",
	}, {
		name: "fence-agent-has-no-own-timeouts", file: "internal/guard/fence/agent.go",
		old: "if traits.DisableTimeout {", replacement: "if false {",
		pkg: fence, test: "TestAPowerFenceGetsNoTimeoutsOfItsOwn", symptom: "the agent read",
	}, {
		name: "fence-timeout-ends-the-helpers", file: "internal/guard/fence/agent.go",
		old: "syscall.Kill(-cmd.Process.Pid,", replacement: "syscall.Kill(cmd.Process.Pid,",
		pkg: fence, test: "TestTheTimeoutEndsTheAgentsHelpersToo", symptom: "runs on",
	}}...)
}
