package cli

import (
	"strings"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/policy/describe"
	"github.com/statelock/statelock/internal/yamlfile"
)

type policyDescribeCommand struct {
	Files   []string `arg:"" name:"file" help:"Policy files. They are read as one set, as the server reads them."`
	Secrets string   `placeholder:"FILE" env:"STATELOCK_SECRETS_FILE" help:"Also say which secrets of this file each agent can use. Their values are not read."`
}

func (c policyDescribeCommand) Run() error {
	set, err := loadAsEnforced(c.Files)
	if err != nil {
		return err
	}
	var files []*yamlfile.Node
	var secrets *yamlfile.Node
	for _, name := range c.Files {
		file, err := parseYAML(name)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	if c.Secrets != "" {
		if secrets, err = parseYAML(c.Secrets); err != nil {
			return err
		}
	}
	for i, agent := range describe.Agents(files, secrets) {
		if i > 0 {
			show("")
		}
		show("The agent %s", agent.AgentID)
		for _, section := range agent.Sections {
			show("")
			show("%s:", section.Heading)
			for _, item := range section.Items {
				showWrapped("  - ", item.Text)
				for _, detail := range item.Details {
					showWrapped("      - ", detail)
				}
			}
		}
	}
	if warnings := set.Warnings(); len(warnings) > 0 {
		say("statelock policy check has %s", count(len(warnings), "warning"))
	}
	return nil
}

func parseYAML(name string) (*yamlfile.Node, error) {
	data, err := readYAML(name)
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse(name, data)
}

func showWrapped(bullet, text string) {
	const width = 100
	line := bullet
	for word := range strings.FieldsSeq(text) {
		if len(line) > len(bullet) && utf8.RuneCountInString(line+word) > width {
			show("%s", strings.TrimSuffix(line, " "))
			line = strings.Repeat(" ", len(bullet))
		}
		line += word + " "
	}
	show("%s", strings.TrimSuffix(line, " "))
}
