package checker_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/internal/historytest"
)

func TestOrderAcrossPartitions(t *testing.T) {
	const commits = "i1 c1 ok1 i2 c2 ok2 i3 c3 ok3 "
	for name, test := range map[string]struct {
		operations, deliveries, expected string
		split                            bool
	}{
		"one partition":                     {"k1 k1 k1", "d1@2/3 d2@2/3 d3@2/3", "", false},
		"a partition per key":               {"k1 k2 k1", "d2@0/3 d1@2/3 d3@2/3", "", false},
		"a partition per topic":             {"t1.2 t1.2 k2", "d1@0/3 d1.1@1/3 d2@0/3 d2.1@1/3 d3@2/3", "", false},
		"reordering within a partition":     {"k1 k1 k1", "d2@2/3 d1@2/3 d3@2/3", "reordered 1", false},
		"split, read in order":              {"k1 k1 k1", "d1@0/3 d2@0/3 d3@1/3", "reordered 2", true},
		"split, read out of order":          {"k1 k1 k1", "d3@1/3 d1@0/3 d2@0/3", "reordered 2", true},
		"a duplicate on another partition":  {"k1 k1 k1", "d1@0/3 d2@0/3 d3@0/3 d3@1/3", "duplicate 3, reordered 3", true},
		"growth moves the key":              {"k1 k1 k1", "d1@0/3 d3@3/3/6 d2@0/3/6", "", false},
		"growth from one partition":         {"k1 k1 k1", "d2@2/1/3 d1 d3@2/3", "", false},
		"a stale count in one producer":     {"k1 k1 k1", "d1@0/3/6 d3@0/3/6 d2@3/3/6", "", false},
		"a retry after growth":              {"k1 k1 k1", "d2@3/3/6 d1@3/3/6 d1@0/3/6 d3@3/3/6", "duplicate 1", false},
		"more partitions than growth moves": {"k1 k1 k1", "d1@0/3/6 d2@3/3/6 d3@4/3/6", "reordered 2", true},
	} {
		t.Run(name, func(t *testing.T) {
			h := historytest.Parse(test.operations, commits+test.deliveries+" end")
			h.Contract = models.Contract{Order: models.PerKey}
			var linear checker.Checker
			if actual := historytest.FormatAnomalies(linear.Check(h).Anomalies); actual != test.expected || linear.HasSplitKey() != test.split {
				t.Errorf("anomalies = %q and HasSplitKey = %t, expected %q and %t", actual, linear.HasSplitKey(), test.expected, test.split)
			}
			if c := historytest.NewCheckedCase(t, h); !c.CrossChecked {
				t.Error("the case was not cross-checked")
			}
		})
	}
}

func TestSavedSplitIsExplainedWithItsPartitions(t *testing.T) {
	for broker, expected := range map[models.Broker]string{models.Kafka: "partitions 0 and 2 of topic topic-0", models.RocketMQ: "queues 0 and 2 of topic topic-0"} {
		h := historytest.Parse("t1 t1", "i1 c1 ok1 d1@2/3 i2 c2 ok2 d2@0/3 end")
		h.Broker, h.Contract = broker, models.Contract{Order: models.PerKey}
		var file bytes.Buffer
		if err := files.WriteHistory(&file, h); err != nil {
			t.Fatal(err)
		}
		saved, err := files.ParseHistory("history.json", file.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		c := historytest.NewCheckedCase(t, saved)
		if c.Verdict != models.Fail {
			t.Fatalf("verdict = %s, expected fail", c.Verdict)
		}
		f := c.Findings[0]
		lastStep := f.Steps[len(f.Steps)-1].Text
		if !strings.Contains(f.Sentence, expected) || !strings.Contains(f.SuggestedFix, expected) || !slices.Equal(f.Partitions, []int{0, 2}) {
			t.Errorf("the finding does not name %s: %+v", expected, f)
		}
		if !strings.Contains(lastStep, "Neither has a record key") || strings.Contains(lastStep+f.SuggestedFix, "%!") {
			t.Errorf("last step = %q, fix = %q", lastStep, f.SuggestedFix)
		}
	}
}

func TestReadOrderOfPartitionsDoesNotChangeAnomalies(t *testing.T) {
	verdicts := map[models.Verdict]int{}
	rapid.Check(t, func(t *rapid.T) {
		counts := rapid.SampledFrom([]string{"/3", "/2/3"}).Draw(t, "counts")
		var operations, commits, records []string
		for op := 1; op <= 4; op++ {
			operations = append(operations, fmt.Sprint("k", rapid.IntRange(1, 3).Draw(t, "key")))
			commits = append(commits, fmt.Sprintf("i%d c%[1]d ok%[1]d", op))
			records = append(records, slices.Repeat([]string{fmt.Sprint("d", op)}, rapid.IntRange(1, 2).Draw(t, "copies"))...)
		}
		logs := make([][]string, 3)
		for _, record := range rapid.Permutation(records).Draw(t, "append order") {
			partition := rapid.IntRange(0, 2).Draw(t, "partition")
			logs[partition] = append(logs[partition], fmt.Sprintf("%s@%d%s", record, partition, counts))
		}
		checkOneReadOrder := func() models.Case {
			events := slices.Concat(commits, interleave(t, slices.Clone(logs)), []string{"end"})
			h := historytest.Parse(strings.Join(operations, " "), strings.Join(events, " "))
			h.Contract = models.Contract{Order: models.PerKey}
			return historytest.NewCheckedCase(t, h)
		}
		first, second := checkOneReadOrder(), checkOneReadOrder()
		if !reflect.DeepEqual(first.Anomalies, second.Anomalies) {
			t.Fatalf("one read order gives %+v, and another %+v", first.Anomalies, second.Anomalies)
		}
		verdicts[first.Verdict]++
	})
	if verdicts[models.Pass] == 0 || verdicts[models.Fail] == 0 {
		t.Errorf("verdicts = %v, expected both passes and failures", verdicts)
	}
}
