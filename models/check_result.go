package models

// An Anomaly is one deviation from atomic, exactly-once, ordered delivery.
type Anomaly struct {
	Kind      Kind `json:"kind"`
	Operation int  `json:"operation"`       // 0 for a record that matches no operation
	Breaks    bool `json:"breaks"`          // the contract forbids it
	Stage     int  `json:"stage,omitempty"` // stalled: the recovery stage in which it was delivered; 0 if never
	Other     int  `json:"other,omitempty"` // reordered: the later operation that was delivered first; lost, torn: the delivered probe
}

// A CheckResult lists the linear checker's findings for one history. Package spec cross-checks it.
type CheckResult struct {
	Anomalies        []Anomaly // records that match no operation first, then by operation
	Found            Kinds     // the kinds of Anomalies
	Violations       Kinds     // the kinds in Found that the contract forbids
	InvalidReasons   []string  // why the history is not valid evidence
	Unfired          []int     // the faults that never fired, as indexes into History.Faults
	NothingCommitted bool

	UnclassifiedOps []int // committed, undelivered operations with insufficient evidence to classify as lost, torn or stalled
}
