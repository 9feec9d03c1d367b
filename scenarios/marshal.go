package scenarios

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// Marshal encodes the scenario as YAML, with one line for each fault and without default values. A valid scenario
// round-trips through [Parse].
func (s Scenario) Marshal() []byte {
	var file yamlPairs
	file.add(true, "format", yamlfile.Format)
	file.add(s.Name != "", "name", quoteIfNeeded(s.Name))
	file.add(s.Description != "", "description", quoteSentenceIfNeeded(s.Description))
	file.add(len(s.Strategies) > 0, "strategies", formatFlowList(s.Strategies, quoteIfNeeded))
	file.add(s.Service != "", "service", quoteIfNeeded(s.Service))
	file.add(s.World != 0, "world", s.World)
	file.add(s.Database != models.Postgres, "database", s.Database)
	file.add(s.Seed != 0, "seed", s.Seed)
	file.add(s.Racy, "racy", true)
	file.addFlow("workload", encodeWorkload(s.Workload))
	var lines []string
	for _, f := range s.Faults {
		lines = append(lines, "- "+encodeFault(f).formatFlow())
	}
	file.addBlock("faults", lines)
	var contract yamlPairs
	contract.add(s.Contract.Delivery != models.AtLeastOnce, "delivery", s.Contract.Delivery)
	contract.add(s.Contract.Order != models.Unordered, "order", s.Contract.Order)
	file.addFlow("contract", contract)
	if s.Timers == models.StockTimers() {
		file.add(true, "timers", "stock")
	} else {
		file.addFlow("timers", encodeTimers(s.Timers))
	}
	formatKinds := func(kindSet models.Kinds) string { return formatFlowList(kindSet.List(), models.Kind.String) }
	file.addBlock("expect", encodeMap(s.Expect, formatKinds))
	file.addBlock("may", encodeMap(s.May, formatKinds))
	return []byte(strings.Join(file, "\n") + "\n")
}

func encodeWorkload(w Workload) yamlPairs {
	var p yamlPairs
	p.add(w.Operations != 0 && w.Operations != defaultOperations, "operations", w.Operations)
	p.add(w.Keys > 1, "keys", w.Keys)
	p.add(w.Clients > 1, "clients", w.Clients)
	if len(w.Messages) == 1 {
		p.add(true, "messages", w.Messages[0])
	}
	p.add(len(w.Messages) > 1, "messages", formatFlowList(w.Messages, strconv.Itoa))
	p.add(len(w.Rollback) > 0, "rollback", formatFlowList(w.Rollback, strconv.Itoa))
	p.addFlow("instances", encodeMap(w.Instances, strconv.Itoa))
	p.add(w.Eager, "eager", true)
	p.add(w.Rate != 0, "rate", w.Rate)
	p.add(len(w.Requests) > 0, "requests", formatFlowList(w.Requests, quoteIfNeeded))
	return p
}

func encodeFault(f faults.Fault) yamlPairs {
	var p yamlPairs
	p.add(true, "do", f.Do)
	p.add(f.Process != "", "process", quoteIfNeeded(f.Process))
	p.add(f.Step != 0, f.Phase.String(), f.Step)
	p.add(f.Step == 0, "at", yamlfile.FormatDuration(f.At))
	p.add(f.Nth > 1, "nth", f.Nth)
	p.add(f.Operation > 1, "operation", f.Operation)
	p.add(f.To != 0 && f.To != getDefaultServer(f), "to", f.To)
	p.add(f.Direction != faults.Both, "direction", f.Direction)
	p.add(f.Delay != 0 && f.Delay != getDefaultDelay(f.Do), "delay", yamlfile.FormatDuration(f.Delay))
	p.add(f.Wait != 0, "wait", yamlfile.FormatDuration(f.Wait))
	p.add(f.Until != 0, "until", f.Until)
	p.add(f.For != 0, "for", yamlfile.FormatDuration(f.For))
	return p
}

func encodeTimers(t models.Timers) yamlPairs {
	var p yamlPairs
	for _, timer := range listTimerDurations(t) {
		p.add(timer.value != 0, timer.key, yamlfile.FormatDuration(time.Duration(timer.value)))
	}
	p.add(t.Checks != 0, "checks", t.Checks)
	return p
}

// yamlPairs are the entries of a mapping, each formatted as "key: value".
type yamlPairs []string

func (p *yamlPairs) add(condition bool, key string, value any) {
	if condition {
		*p = append(*p, fmt.Sprintf("%s: %v", key, value))
	}
}

func (p *yamlPairs) addFlow(key string, inner yamlPairs) {
	p.add(len(inner) > 0, key, inner.formatFlow())
}

func (p *yamlPairs) addBlock(key string, lines []string) {
	if len(lines) > 0 {
		*p = append(*p, key+":\n  "+strings.Join(lines, "\n  "))
	}
}

func (p yamlPairs) formatFlow() string { return "{" + strings.Join(p, ", ") + "}" }

func encodeMap[V any](byName map[string]V, format func(V) string) yamlPairs {
	var p yamlPairs
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p.add(true, quoteIfNeeded(name), format(byName[name]))
	}
	return p
}

func formatFlowList[T any](list []T, format func(T) string) string {
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = format(item)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var (
	plainWord     = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	plainSentence = regexp.MustCompile(`^[A-Za-z][\w.,;()'/-]*( [\w.,;()'/]+(-[\w.,;()'/]+)*)+$`)
	reservedWord  = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// quoteIfNeeded quotes text unless it is a plain word. Go's escape sequences are a subset of YAML's.
func quoteIfNeeded(text string) string {
	if plainWord.MatchString(text) && !reservedWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func quoteSentenceIfNeeded(text string) string {
	if plainSentence.MatchString(text) {
		return text
	}
	return quoteIfNeeded(text)
}
