// Package memorytest shows that a new broker needs only one package. Its tests define an in-memory broker and its
// adapter, register it, run the conformance suite on it, and check a service through it.
package memorytest
