package historytest

import (
	"github.com/commitgap/commitgap/models"
)

// Token sequences for a recovery stage that times out.
const (
	FirstWait  = " stage1 wait timeout1 stage2 "
	SecondWait = " wait timeout2 stage3 "
	LastWait   = " wait timeout3 end"
)

// StrictContract forbids every kind of anomaly.
var StrictContract = models.Contract{Delivery: models.ExactlyOnce, Order: models.PerKey}

// Examples are small histories for Parse, with their expected anomalies and verdicts.
var Examples = []struct {
	Name, Operations, Events string
	Anomalies                string
	Verdict                  models.Verdict // under the strictest contract
}{
	{"atomic", "k1", "i1 c1 ok1 d1 end", "", models.Pass},
	{"an unknown outcome that committed", "k1", "i1 lost1 c1 d1 end", "", models.Pass},
	{"an unknown outcome that did not", "k1 k1", "i1 lost1 i2 c2 d2 end", "", models.Pass},
	{"a commit seen after its delivery", "k1", "i1 d1 ok1 c1 end", "", models.Pass},
	{"a commit seen only by the final reads", "k1", "i1 d1 row1 end", "", models.Pass},
	{"no messages expected", "k1.0", "i1 c1 ok1" + FirstWait + "end", "", models.Pass},
	{"delivered just inside the wait", "k1", "i1 c1 stage1 wait d1 timeout1 stage2 end", "", models.Pass},
	{"an input expected to roll back", "r1 k1", "i1 in1 i2 in2 c2 d2 end", "", models.Pass},

	{"lost", "k1 p1", "i1 c1" + FirstWait + "i2 c2 d2 end", "lost 1", models.Fail},
	{"torn", "k1.2 p1", "i1 c1 d1" + FirstWait + "i2 c2 d2 end", "torn 1", models.Fail},
	{"a lost probe", "k1 p1 p1", "i1 c1 d1 stage1 stage2 i2 c2" + SecondWait + "i3 c3 d3" + LastWait, "lost 2", models.Fail},
	{"lost, by another key's probe when its own failed", "k1 p1 p2", "i1 c1" + FirstWait + "i2 no2 i3 c3 d3 end", "lost 1", models.Fail},
	{"a blocked key is stalled, though other keys are delivered", "k1 p1 p2 p1 p2",
		"i1 c1" + FirstWait + "i2 c2 i3 c3 d3" + SecondWait + "i4 c4 i5 c5 d5" + LastWait, "stalled 1, stalled 2, stalled 4", models.Fail},
	{"a probe with no messages is no evidence", "k1 p1.0", "i1 c1" + FirstWait + "i2 c2 end", "stalled 1", models.Fail},
	{"delivered after a probe", "k1 p1", "i1 c1" + FirstWait + "i2 c2 d1 d2 end", "stalled 1@2", models.Fail},
	{"delivered after a restart", "k1 p1", "i1 c1" + FirstWait + SecondWait + "d1 i2 c2 d2 end", "stalled 1@3", models.Fail},
	{"delivered during the final reads", "k1", "i1 c1" + FirstWait + SecondWait + LastWait + " d1", "stalled 1@4", models.Fail},
	{"committed late in a wait, and soon delivered", "k1", "i1 stage1 wait c1 timeout1 stage2 d1 end", "", models.Pass},
	{"committed in a wait, a recovery timeout before its end", "k1", "i1 stage1 c1 wait timeout1 stage2 d1 end", "stalled 1@2", models.Fail},
	{"committed after the last probe began", "k1 p1", "i1" + FirstWait + "i2 c2 d2 wait c1 timeout2 end", "", models.Inconclusive},
	{"missing, and never observed committed", "k1 p1", "i1 ok1 row1 stage1 stage2 i2 c2 d2 end", "", models.Inconclusive},
	{"a missing probe with no timeout", "k1 p1", "i1 c1 d1 stage1 stage2 i2 c2 end", "", models.Inconclusive},
	{"an unclassified operation does not hide a violation", "k1 k2 k3", "i1 row1 i2 d2 i3 c3 d3 end", "phantom 2", models.Fail},

	{"phantom", "r1 k1", "i1 d1 no1 i2 c2 d2 end", "phantom 1", models.Fail},
	{"a record of no operation", "k1", "i1 c1 d1 d0 end", "phantom 0", models.Fail},
	{"a phantom is not early too", "k1", "i1 d1 absent1 end", "phantom 1", models.Fail},
	{"a phantom of an operation with no messages", "r1.0", "i1 d1 end", "phantom 1", models.Fail},
	{"early", "k1", "i1 d1 absent1 c1 ok1 end", "early 1", models.Fail},
	{"early, reported late", "k1", "i1 d1 c1 ok1 absent1 end", "early 1", models.Fail},
	{"corrupt, and so not lost", "k1", "i1 c1 x1" + FirstWait + "end", "corrupt 1", models.Fail},
	{"success and no row", "k1", "i1 ok1 end", "false-ack 1", models.Fail},
	{"failure and a row", "k1", "i1 c1 no1 d1 end", "false-ack 1", models.Fail},
	{"an input that never committed", "k1", "i1 in1 end", "false-ack 1", models.Fail},
	{"applied twice", "k1", "i1 c1v1 d1 c1v2 d1 end", "applied-twice 1", models.Fail},
	{"duplicate", "k1.2", "i1 c1 d1 d1.1 d1.1 end", "duplicate 1", models.Fail},

	{"reordered by version", "k1 k1", "i1 i2 c1v1 c2v2 d2 d1 end", "reordered 1", models.Fail},
	{"versions against the order of invocation", "k1 k1", "i1 i2 c2v1 c1v2 d2 d1 end", "", models.Pass},
	{"reordered by acknowledgement", "k1 k1", "i1 c1 ok1 i2 c2 d2 d1 end", "reordered 1", models.Fail},
	{"an accepted input orders nothing", "k1 k1", "i1 in1 i2 in2 c1 c2 d2 d1 end", "", models.Pass},
	{"concurrent, with no versions, interleaved", "k1.2 k1.2", "i1 i2 c1 c2 ok1 ok2 d1 d2 d2.1 d1.1 end", "", models.Pass},
	{"interleaved against their versions", "k1.2 k1", "i1 i2 c1v1 c2v2 d1 d2 d1.1 end", "reordered 1", models.Fail},
	{"one operation's messages in any order", "k1.2", "i1 c1v1 d1.1 d1 end", "", models.Pass},
	{"other keys", "k1 k2", "i1 c1v1 ok1 i2 c2v2 d2 d1 end", "", models.Pass},
	{"other topics", "t1.2 t1.2", "i1 c1v1 ok1 i2 c2v2 d1 d2 d1.1 d2.1 end", "", models.Pass},
	{"the second topic", "t1.2 t1.2", "i1 c1v1 i2 c2v2 d1 d2 d2.1 d1.1 end", "reordered 1", models.Fail},
	{"an unexpected record is not ordered", "k1 k1", "i1 d1.1 i2 c2v1 c1v2 d2 d1 end", "", models.Pass},
	{"a repeat is not reordered", "k1 k1", "i1 c1v1 d1 i2 c2v2 d2 d1 end", "duplicate 1", models.Fail},
	{"ordered by its lowest version", "k1 k1", "i1 i2 c1v1 c2v2 c1v3 d1 d2 end", "applied-twice 1", models.Fail},

	{"nothing committed", "k1", "i1 no1 end", "", models.Inconclusive},
	{"a fault that never fired", "k1", "plan i1 c1 d1 end", "", models.Inconclusive},
	{"only a probe committed, with no fault", "k1 p1", "i1 lost1 stage1 stage2 i2 c2 d2 end", "", models.Inconclusive},
	{"only a probe committed, after a fault", "k1 p1", "plan i1 fault0 lost1 stage1 stage2 i2 c2 d2 end", "", models.Pass},
	{"only a probe was expected to commit", "r1 p1", "i1 no1 stage1 stage2 i2 c2 d2 end", "", models.Pass},
	{"a fault that fired", "k1", "plan i1 fault0 c1 d1 end", "", models.Pass},
	{"a violation takes precedence over an unfired fault", "k1", "plan i1 ok1 end", "false-ack 1", models.Fail},
	{"an invalid history takes precedence over a violation", "k1", "i1 ok1 unsound end", "false-ack 1", models.Inconclusive},
	{"aborted", "k1", "i1 c1 ok1 d1 stage1", "", models.Inconclusive},
	{"a row in one read only", "k1", "i1 d1 stage4 second1", "", models.Inconclusive},
	{"reads with other versions", "k1", "i1 d1 stage4 first1v1 second1v2", "", models.Inconclusive},
	{"a row that disappeared", "k1 k1", "i1 i2 ok2 row1 d1 end c2 d2", "", models.Inconclusive},
}
