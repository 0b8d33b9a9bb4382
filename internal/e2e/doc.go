// Package e2e tests the built binary against real servers. It is a module of
// its own, so that what only tests need stays out of the binary's.
package e2e
