// Package clienttest tests the adapters' protocols with real client libraries in four languages, against real servers.
package clienttest
