package main

import (
	"bytes"
	"image/color"
	"os"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A point is a pixel at the README's width, and the file has two for each.
const (
	width    = 800
	dpi      = 144
	textSize = 14
)

// Blue and orange stay apart for colour-blind readers.
var (
	blue      = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	lightBlue = color.NRGBA{0x9e, 0xca, 0xe8, 0xff}
	orange    = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	grey      = color.Gray{0x70}
)

// picture is a grid of panels, row by row.
type picture struct {
	panels [][]*plot.Plot
	height vg.Length
}

func (p picture) save(path string) error {
	const gap = 12
	canvas := vgimg.NewWith(vgimg.UseWH(width, p.height), vgimg.UseDPI(dpi))
	tiles := draw.Tiles{
		Rows: len(p.panels), Cols: len(p.panels[0]),
		PadX: 2 * gap, PadY: gap, PadTop: gap, PadBottom: gap, PadLeft: gap, PadRight: gap,
	}
	for i, row := range plot.Align(p.panels, tiles, draw.New(canvas)) {
		for j, tile := range row {
			p.panels[i][j].Draw(tile)
		}
	}
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o644)
}

func newPanel(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	p.Title.Padding = 4
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.Legend.TextStyle,
		&p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label,
	} {
		style.Font.Variant, style.Font.Size = "Sans", textSize
	}
	p.Title.TextStyle.Font.Size = textSize + 1
	return p
}

// setAxis fixes an axis. Call it after Plot.Add, which widens the range to the data.
func setAxis(a *plot.Axis, from, to float64, marks ...int) {
	var ticks plot.ConstantTicks
	for _, m := range marks {
		ticks = append(ticks, plot.Tick{Value: float64(m), Label: thousands(m)})
	}
	a.Min, a.Max, a.Tick.Marker = from, to, ticks
}

func line(c color.Color, points ...plotter.XY) *plotter.Line {
	return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c, Width: 2}}
}

// area draws the first seconds of a count for each second, as touching bars.
func area(c color.Color, counts []int, seconds int) *plotter.Line {
	bars := &plotter.Line{StepStyle: plotter.PostStep, FillColor: c, XYs: make(plotter.XYs, seconds+1)}
	for second := range bars.XYs {
		bars.XYs[second].X = float64(second)
		if second < len(counts) {
			bars.XYs[second].Y = float64(counts[second])
		}
	}
	return bars
}

func box(c color.Color, left, right, bottom, top float64) *plotter.Polygon {
	corners := plotter.XYs{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}}
	return &plotter.Polygon{XYs: []plotter.XYs{corners}, Color: c, LineStyle: draw.LineStyle{Color: c}}
}

// thousands writes a count with commas.
func thousands(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
