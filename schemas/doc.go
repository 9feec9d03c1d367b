// Package schemas holds the JSON Schemas of scenario, service, history and result files, for editors and other programs.
//
// Its tests generate them from the Go types and the tables in docs/. After changing either, run
//
//	go test ./schemas -update
package schemas
