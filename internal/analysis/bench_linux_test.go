package analysis

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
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

// BenchmarkCheck runs the program on an export of each shape and on manifests, and on ten times as much, by turns.
func BenchmarkCheck(b *testing.B) {
	program := filepath.Join(b.TempDir(), "dlx-operator")
	if out, err := exec.Command("go", "build", "-o", program, "../..").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			benchmarkCheck(b, program, func(queues int) ([]byte, error) { return json.Marshal(shape.make(queues).Topology) })
		})
	}
	b.Run("manifests", func(b *testing.B) { benchmarkCheck(b, program, manifests) })
}

// manifests declares BusinessQueues, each of which is four queues and, with these patterns, twenty bindings.
func manifests(queues int) ([]byte, error) {
	const head = "---\napiVersion: dlxoperator.dev/v1alpha1\nkind: %s\nmetadata:\n  name: %s\nspec:\n"
	text := fmt.Appendf(nil, head+"  delay: 5s\n  attempts: 2\n", "RetryTier", "fast")
	text = fmt.Appendf(text, head+"  retryTiers: [fast]\n", "DeadLetterPolicy", "standard")
	for i := range queues / 4 {
		name := fmt.Sprint("q", i)
		text = fmt.Appendf(text, head+"  deadLetterPolicyRef: {name: standard}\n  bindings:\n", "BusinessQueue", name)
		for _, pattern := range slices.Concat(patterns(name), patterns(name+"b")) {
			text = fmt.Appendf(text, "    - {exchange: events, exchangeType: topic, routingKey: %q}\n", pattern)
		}
	}
	return text, nil
}

func benchmarkCheck(b *testing.B, program string, content func(queues int) ([]byte, error)) {
	write := func(queues int) *checked {
		c := &checked{file: filepath.Join(b.TempDir(), "input")}
		text, err := content(queues)
		if err := cmp.Or(err, os.WriteFile(c.file, text, 0o600)); err != nil {
			b.Fatal(err)
		}
		return c
	}
	small, large := write(benchQueues), write(benchGrowth*benchQueues)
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
