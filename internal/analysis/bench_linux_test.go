package analysis

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"
)

// BenchmarkCheck runs the program on an export of each shape, and on one ten times the size, by turns.
func BenchmarkCheck(b *testing.B) {
	program := filepath.Join(b.TempDir(), "dlx-operator")
	if out, err := exec.Command("go", "build", "-o", program, "../..").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			small, large := checked{file: export(b, shape.make(benchQueues))}, checked{file: export(b, shape.make(benchGrowth*benchQueues))}
			for b.Loop() {
				small.run(b, program)
				large.run(b, program)
				small.run(b, program)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small.seconds(), "s")
			b.ReportMetric(float64(small.peakKiB)/1024, "MiB")
			b.ReportMetric(large.seconds()/small.seconds(), "x-growth")
			b.ReportMetric(float64(small.unproved), "unproved")
			b.ReportMetric(float64(large.unproved), "unproved-large")
		})
	}
}

func export(b *testing.B, v *vhost) string {
	text, err := json.Marshal(v.Topology)
	if err != nil {
		b.Fatal(err)
	}
	file := filepath.Join(b.TempDir(), "definitions.json")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		b.Fatal(err)
	}
	return file
}

// checked is the runs of check on one file.
type checked struct {
	file     string
	times    []time.Duration
	peakKiB  int64
	unproved int
}

func (c *checked) run(b *testing.B, program string) {
	// Linux starts a child's peak memory at its parent's, so that is brought down first. Pools take two collections.
	runtime.GC()
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
	var out bytes.Buffer
	command := exec.Command(program, "check", "-o", "json", c.file)
	command.Stdout, command.Stderr = &out, os.Stderr
	start := time.Now()
	err := command.Run()
	c.times = append(c.times, time.Since(start))

	var result struct{ Findings []Finding }
	if json.Unmarshal(out.Bytes(), &result) != nil {
		b.Fatalf("check printed no findings: %v", err)
	}
	c.peakKiB, c.unproved = max(c.peakKiB, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), unproved(result.Findings)
}

// seconds returns the median.
func (c *checked) seconds() float64 {
	return slices.Sorted(slices.Values(c.times))[len(c.times)/2].Seconds()
}
