package reports

import (
	"cmp"
	"encoding/xml"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/models"
)

type junitCounts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
	Out   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Out     string        `xml:"system-out,omitempty"`
	Logs    string        `xml:"system-err,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// seconds are written without an exponent, which JUnit's schema does not allow.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 3, 64), nil
}

// writeJUnit gives each subject a suite. A case that is not as expected is a failure, and an inconclusive one an error.
func writeJUnit(w io.Writer, r *models.Result) error {
	all := junitSuites{junitCounts: junitCounts{Name: "commitgap", Time: seconds(r.Stats.Seconds)}}
	suites := map[string]*junitSuite{}
	addCase := func(test junitCase) {
		suite := suites[test.Class]
		if suite == nil {
			suite = &junitSuite{junitCounts: junitCounts{Name: test.Class}}
			suites[test.Class] = suite
			all.Suites = append(all.Suites, suite)
		}
		suite.Cases = append(suite.Cases, test)
		suite.Time += test.Time
		for _, counts := range []*junitCounts{&all.junitCounts, &suite.junitCounts} {
			counts.Tests++
			if test.Failure != nil {
				counts.Failures++
			}
			if test.Error != nil {
				counts.Errors++
			}
		}
	}
	for i := range r.Cases {
		// A comparison's witness is omitted: a passing test named "lost" would suggest that nothing was lost.
		if c := &r.Cases[i]; c.EffectiveVerdict() != models.Pass || !isCompared(r, c.Subject) || !isSearchCase(r, c) {
			addCase(buildJUnitCase(c))
		}
	}
	if r.Comparison != nil {
		for _, a := range buildAdviceList(r.Comparison) {
			addCase(junitCase{Name: "compared", Class: escapeControls(a.Name), Out: capitalize(string(a.Compliance)) + ". " + a.Text})
		}
	}
	// Otherwise a CI system would report success for a command that did not pass.
	if r.Incomplete != "" || len(r.Cases) == 0 {
		addCase(junitCase{Name: "complete", Class: "commitgap", Error: &junitProblem{Message: escapeControls(summarizeResult(r)), Type: "incomplete"}})
	}
	if len(r.Unchecked) > 0 {
		for _, suite := range all.Suites {
			suite.Out = "Not checked: " + escapeControls(strings.Join(r.Unchecked, " "))
		}
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}

func buildJUnitCase(c *models.Case) junitCase {
	test := junitCase{Name: escapeControls(formatTitle(c)), Class: escapeControls(formatSubject(c.Subject, c.World)), Time: seconds(c.Seconds)}
	var text strings.Builder
	_ = Explain(&text, *c) // a strings.Builder never fails
	problem := &junitProblem{Message: escapeControls(summarizeCase(c)), Type: classifyCase(c).String(), Text: text.String()}
	switch c.EffectiveVerdict() {
	case models.Pass:
		test.Out = problem.Text
		return test
	case models.Fail:
		test.Failure, problem.Type = problem, cmp.Or(selectCaseKinds(c).String(), problem.Type)
	default:
		test.Error = problem
	}
	for _, process := range slices.Sorted(maps.Keys(c.Logs)) {
		test.Logs += "--- " + escapeControls(process) + "\n" + formatLogTail(c.Logs[process]) + "\n"
	}
	return test
}
