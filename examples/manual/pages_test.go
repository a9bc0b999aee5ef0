package manual_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManualShowsOnlyRealCodeAndLiveLinks(t *testing.T) {
	faults, err := checkManual(os.DirFS("../.."))
	require.NoError(t, err)
	for _, fault := range faults {
		t.Error(fault)
	}
}

func TestManualCheckFindsFaults(t *testing.T) {
	const notInCode = "docs/a.md:1: this block is in no .go file"
	for name, tt := range map[string]struct{ page, want string }{
		"other indentation":   {"```go\n  one()\ntwo()\n```", ""},
		"changed line":        {"```go\none()\ntoo()\n```", notInCode},
		"skipped line":        {"```go\none()\nthree()\n```", notInCode},
		"part of a line":      {"```go\nne()\n```", notInCode},
		"other language":      {"```sh\nls [a](gone.md)\n```", ""},
		"unclosed block":      {"```go\none()", "docs/a.md:1: this block is never closed"},
		"live links":          {"# A `b`, c\n[x](../x.go) [y](#a-b-c) [z](/README.md#top) [u](https://example.com/u)", ""},
		"code like a link":    {"`DoValue[T](ctx)`", ""},
		"dead link":           {"[`x`](gone.md)", "docs/a.md:1: gone.md: no such file"},
		"dead image":          {`![x](gone.png "title")`, "docs/a.md:1: gone.png: no such file"},
		"dead HTML image":     {`<img src="gone.png">`, "docs/a.md:1: gone.png: no such file"},
		"dead reference link": {"[x]: gone.md", "docs/a.md:1: gone.md: no such file"},
		"dead heading":        {"[x](../README.md#gone)", "docs/a.md:1: ../README.md#gone: no such heading"},
	} {
		t.Run(name, func(t *testing.T) {
			faults, err := checkManual(fstest.MapFS{
				"README.md": {Data: []byte("# Top")},
				"x.go":      {Data: []byte("\tone()\n\ttwo()\n\tthree()\n")},
				"docs/a.md": {Data: []byte(tt.page)},
			})
			require.NoError(t, err)
			assert.Equal(t, tt.want, strings.Join(faults, "\n"))
		})
	}
}

// checkManual returns what is wrong with the README, the changelog, and the pages under docs and bench.
func checkManual(repo fs.FS) (faults []string, err error) {
	sources, err := manualSources(repo)
	if err != nil {
		return nil, err
	}
	top, _ := fs.Glob(repo, "*.md") // only a bad pattern fails
	below, _ := fs.Glob(repo, "*/*.md")
	for _, name := range append(top, below...) {
		page, err := readManualPage(repo, name)
		if err != nil {
			return nil, err
		}
		if page.unclosed != 0 {
			faults = append(faults, fmt.Sprintf("%s:%d: this block is never closed", name, page.unclosed))
		}
		for _, block := range page.blocks {
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, block.text) }) {
				faults = append(faults, fmt.Sprintf("%s:%d: this block is in no .go file", name, block.line))
			}
		}
		for _, link := range page.links {
			if err := followManualLink(repo, name, link.text); err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: %s: %v", name, link.line, link.text, err))
			}
		}
	}
	return faults, nil
}

// manualSources returns the text of every Go file, in the form of trimmedLines.
func manualSources(repo fs.FS) (sources []string, err error) {
	err = fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		sources = append(sources, trimmedLines(strings.Split(string(text), "\n")))
		return err
	})
	return sources, err
}

// trimmedLines puts a newline on both sides of each trimmed line, so that one
// result contains another only as whole, consecutive lines.
func trimmedLines(lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}

type manualPage struct {
	blocks, links []manualExcerpt
	anchors       []string
	unclosed      int // the line of a fence that has no partner
}

type manualExcerpt struct {
	line int
	text string
}

var (
	manualCodeSpan = regexp.MustCompile("`[^`]*`")
	manualLink     = regexp.MustCompile(`\]\(([^)\s]+)|^\[[^\]^]+\]:\s+(\S+)|\b(?:src|href)="([^"]+)"`)
	manualHeading  = regexp.MustCompile(`^#+\s+(.*)`)
	manualNotSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readManualPage(repo fs.FS, name string) (page manualPage, err error) {
	text, err := fs.ReadFile(repo, name)
	lines := strings.Split(string(text), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if language, fenced := strings.CutPrefix(line, "```"); fenced {
			length := slices.IndexFunc(lines[i+1:], func(l string) bool { return strings.TrimSpace(l) == "```" })
			if length < 0 {
				page.unclosed = i + 1
				break
			}
			if strings.TrimSpace(language) == "go" {
				page.blocks = append(page.blocks, manualExcerpt{i + 1, trimmedLines(lines[i+1:][:length])})
			}
			i += length + 1
			continue
		}
		if heading := manualHeading.FindStringSubmatch(line); heading != nil {
			words := manualNotSlug.ReplaceAllString(strings.ToLower(heading[1]), "")
			page.anchors = append(page.anchors, strings.ReplaceAll(words, " ", "-"))
		}
		for _, link := range manualLink.FindAllStringSubmatch(manualCodeSpan.ReplaceAllString(line, ""), -1) {
			page.links = append(page.links, manualExcerpt{i + 1, strings.Join(link[1:], "")})
		}
	}
	return page, err
}

// followManualLink checks a link within the repository, and lets any other pass.
func followManualLink(repo fs.FS, from, link string) error {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err
	}
	target := from
	if path.IsAbs(u.Path) {
		target = path.Join(".", u.Path)
	} else if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(repo, target); err != nil {
		return errors.New("no such file")
	}
	if u.Fragment == "" || path.Ext(target) != ".md" {
		return nil
	}
	page, err := readManualPage(repo, target)
	if err == nil && !slices.Contains(page.anchors, u.Fragment) {
		return errors.New("no such heading")
	}
	return err
}
