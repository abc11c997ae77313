package main

import (
	"errors"
	"fmt"
	"strings"

	"everyline/agents"
	"everyline/digest"
)

type digestCommand struct {
	rangeFlags
	JSON bool `help:"Print JSON."`
}

// digestJSON is a report with its files.
type digestJSON struct {
	digest.Report
	Files []digest.File `json:"files,omitzero"`
}

func (c digestCommand) Run(p *process) error {
	measured, report, err := c.measure(p)
	if err == nil && !report.Complete {
		err = errors.New("the digest is incomplete: " + report.Reason)
	}
	if _, usage := errors.AsType[usageError](err); c.JSON && !usage {
		if err != nil {
			report.Reason = err.Error()
		}
		return errors.Join(err, writeJSON(p.stdout, digestJSON{report, measured.Files}))
	}
	if err != nil {
		return err
	}
	totals, rest, _ := strings.Cut(measured.String(), "\n")
	out := p.terminal()
	_, err = fmt.Fprintf(p.stdout, "%s\n%s", out.bold(totals), strings.Replace(rest, "\nRisky files:\n", "\n"+out.warn("Risky files:")+"\n", 1))
	return err
}

func (c digestCommand) measure(p *process) (digest.Digest, digest.Report, error) {
	local, err := c.pin(p, p.dir)
	if err != nil {
		return digest.Digest{}, digest.Report{Base: c.Base}, err
	}
	measured, report, err := agents.Digester{Repo: local.Repo, Target: local.Range, Log: p.log}.Measure(p.ctx, "")
	report.Base, report.Target = local.BaseName, digest.Range{}
	return measured, report, err
}
