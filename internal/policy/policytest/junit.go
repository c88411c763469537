package policytest

import (
	"encoding/xml"
	"fmt"
)

// A Suite is the results of one file.
type Suite struct {
	Name    string
	Results []Result
}

// Failures counts the cases that failed.
func (s Suite) Failures() (n int) {
	for _, r := range s.Results {
		if r.Failure != "" {
			n++
		}
	}
	return n
}

// JUnit returns the results in the XML that CI systems read.
func JUnit(suites []Suite) ([]byte, error) {
	type failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		File    string   `xml:"file,attr"`
		Line    int      `xml:"line,attr,omitempty"`
		Time    string   `xml:"time,attr"`
		Failure *failure `xml:"failure"`
	}
	type suite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}
	var report struct {
		XMLName  xml.Name `xml:"testsuites"`
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Suites   []suite  `xml:"testsuite"`
	}
	for _, s := range suites {
		out := suite{Name: s.Name, Tests: len(s.Results), Failures: s.Failures()}
		for _, r := range s.Results {
			c := testCase{Name: r.Name, Class: s.Name, File: r.At.File, Line: r.At.Line, Time: fmt.Sprintf("%.3f", r.Took.Seconds())}
			if r.Failure != "" {
				c.Failure = &failure{r.Failure, r.At.String() + ": " + r.Failure}
			}
			out.Cases = append(out.Cases, c)
		}
		report.Suites, report.Tests, report.Failures = append(report.Suites, out), report.Tests+out.Tests, report.Failures+out.Failures
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}
