package inspect

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/command"
	"dlxoperator.dev/dlx-operator/internal/input"
)

func tally(list []finding) (errs, warnings int) {
	for _, f := range list {
		if f.Severity == analysis.Error {
			errs++
		}
	}
	return errs, len(list) - errs
}

func (f finding) String() string {
	place := ""
	if f.File != "" {
		place = input.Position{File: f.File, Line: f.Line}.String() + ": "
	}
	vhost := ""
	if f.Vhost != "" && f.Vhost != "/" {
		vhost = " in vhost " + analysis.Shown(f.Vhost)
	}
	return command.Printable(fmt.Sprintf("%s%s %s%s: %s", place, f.Severity, f.Code, vhost, f.Message))
}

func writeText(w io.Writer, in *input.Input, list []finding) error {
	out := bufio.NewWriter(w)
	for _, f := range list {
		fmt.Fprintln(out, f)
	}
	var checked []string
	if resources := len(in.Queues) + len(in.Policies) + len(in.Tiers); resources > 0 || len(in.Exports) == 0 {
		checked = append(checked, command.Count(resources, "valid resource", "valid resources"))
	}
	if len(in.Exports) > 0 {
		queues := 0
		for _, export := range in.Exports {
			queues += len(export.Queues)
		}
		checked = append(checked, command.Count(queues, "exported queue", "exported queues")+" in "+command.Count(len(in.Exports), "vhost", "vhosts"))
	}
	errs, warnings := tally(list)
	fmt.Fprintf(out, "Checked %s: %s, %s.\n", strings.Join(checked, " and "), command.Count(errs, "error", "errors"), command.Count(warnings, "warning", "warnings"))
	return out.Flush()
}

func writeJSON(w io.Writer, _ *input.Input, list []finding) error {
	return command.WriteJSONWith(w, map[string][]finding{"findings": {}}, list)
}

// The part of SARIF 2.1.0 that code scanning needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID analysis.Code `json:"id"`
	}
	sarifResult struct {
		RuleID  analysis.Code     `json:"ruleId"`
		Level   analysis.Severity `json:"level"`
		Message struct {
			Text string `json:"text"`
		} `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

func writeSARIF(w io.Writer, _ *input.Input, list []finding) error {
	run, results := sarifRun{Results: []sarifResult{}}, make([]sarifResult, len(list))
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "dlx-operator", []sarifRule{}
	// Brackets make a link in a SARIF message.
	plain := strings.NewReplacer("](", `\](`)
	for i, f := range list {
		if rule := (sarifRule{f.Code}); !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		result := &results[i]
		result.RuleID, result.Level, result.Message.Text = f.Code, f.Severity, plain.Replace(f.Message)
		if f.File != "" {
			uri := url.URL{Path: filepath.ToSlash(f.File)}
			if filepath.IsAbs(f.File) {
				uri.Scheme = "file"
			}
			result.Locations = make([]sarifLocation, 1)
			place := &result.Locations[0].Physical
			place.Artifact.URI, place.Region.StartLine = uri.String(), max(f.Line, 1)
		}
	}
	return command.WriteJSONWith(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}, results)
}
