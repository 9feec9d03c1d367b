// Package bench measures the figures in docs/performance.md. It has only tests, behind the build tag bench, since its
// baseline needs a [testing.T]. They check verdicts and print times; none fails for being slow. Run `make bench`.
package bench
