// Plots runs the simulations, prints the figures on jitter in bench/README.md
// and draws their pictures. From the root of the repository:
//
//	go run -C bench ./cmd/plots
//
// The other studies need testing/synctest, so they run as tests:
//
//	go test -C bench ./cmd/plots -run Hedging -v -draw "$PWD/docs/hedging.png"
//	go test -C bench ./cmd/plots -run Storms -v -storms "$PWD/docs/overload.png"
//	go test -C bench ./cmd/plots -run Pac -v -pacing "$PWD/docs/ratelimits.png"
//
// TestGrid tries the Throttle on several hundred more workloads:
//
//	go test -C bench ./cmd/plots -run Grid -v -grid
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"github.com/retry/retry/bench/sim"
)

func main() {
	dir := flag.String("dir", "../docs", "the `folder` to draw into")
	seed := flag.Uint64("seed", sim.Seed, "the seed of every simulation")
	flag.Parse()
	log.SetFlags(0)

	fmt.Printf("Contention\n\n%s\n", contention(*seed))
	for _, s := range studies {
		figures, picture := s.run(*seed)
		fmt.Printf("%s\n\n%s\n", s.title, figures)
		if err := picture.save(filepath.Join(*dir, s.file)); err != nil {
			log.Fatal(err)
		}
	}
}

// studies are the simulations that have a picture.
var studies = []struct {
	title, file string
	run         func(seed uint64) (table, picture)
}{
	{"Herd", "herd.png", herd},
	{"Unattended", "unattended.png", unattended},
}

// table is a heading row and then the figures.
type table [][]string

// String returns Markdown, to be pasted into the docs.
func (t table) String() string {
	var b strings.Builder
	for i, row := range t {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			b.WriteString("|---|" + strings.Repeat("--:|", len(row)-1) + "\n")
		}
	}
	return b.String()
}
