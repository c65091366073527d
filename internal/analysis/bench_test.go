package analysis

import (
	"fmt"
	"testing"
)

const (
	benchQueues = 10_000
	benchGrowth = 10
)

// unproved counts the queues for which the search was cut short.
func unproved(findings []Finding) int {
	count := 0
	for _, f := range findings {
		if f.Code == AnalysisLimit {
			count += max(1, len(f.Queues))
		}
	}
	return count
}

func benchmark(b *testing.B, v *vhost) {
	b.ReportAllocs()
	var findings []Finding
	for b.Loop() {
		findings = v.analyse()
	}
	b.ReportMetric(float64(len(findings)), "findings")
	b.ReportMetric(float64(unproved(findings)), "unproved")
}

func BenchmarkAnalyse(b *testing.B) {
	for _, shape := range shapes {
		for _, queues := range []int{benchQueues, benchGrowth * benchQueues} {
			b.Run(fmt.Sprint(shape.name, "/", queues), func(b *testing.B) { benchmark(b, shape.make(queues)) })
		}
	}
	b.Run("explosive", func(b *testing.B) { benchmark(b, explosive()) })
	b.Run("managed/1000", func(b *testing.B) { benchmark(b, managed(1000)) })
	b.Run("managed/1", func(b *testing.B) { benchmark(b, newVhost().business("orders", 2, ownQueue)) })
}
