// Package contract tests agentbatch against the agent CLIs themselves.
//
// The real CLIs talk to modelsim, with an empty environment, a throw-away home
// and a dummy key. They run when AGENTBATCH_TEST_CLIS names the directory that
// holds them, as .ci/run does. Devin and the agent CLI are always fakes.
package contract
