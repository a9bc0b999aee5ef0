package main

import (
	"fmt"
	"io"
	"time"
)

// progress counts what is written to it, on one line that it keeps redrawing.
type progress struct {
	out         io.Writer
	done, total int64     // total is -1 if the server did not tell
	drawn       time.Time // zero if no line is open
}

func (p *progress) Write(b []byte) (int, error) {
	p.done += int64(len(b))
	if time.Since(p.drawn) > 100*time.Millisecond {
		p.drawn = time.Now()
		p.draw("")
	}
	return len(b), nil
}

// endLine brings the line up to date, and makes room for a message.
func (p *progress) endLine() {
	if !p.drawn.IsZero() {
		p.drawn = time.Time{}
		p.draw("\n")
	}
}

func (p *progress) draw(end string) {
	const mebibyte = 1 << 20
	line := fmt.Sprintf("%.1f MiB", float64(p.done)/mebibyte)
	if p.total > 0 {
		line += fmt.Sprintf(" of %.1f (%d %%)", float64(p.total)/mebibyte, p.done*100/p.total)
	}
	_, _ = io.WriteString(p.out, "\r"+line+end)
}
