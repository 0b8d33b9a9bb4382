// Package bench times the built binary against baselines, in turns within one
// run, and prints the ratios. It fails only if a result is wrong, never for being slow.
package bench
