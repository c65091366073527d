package analysis

import "slices"

// slab hands out small values from larger blocks, which spares the collector and keeps neighbours close in memory.
type slab[T any] struct {
	free []T
	// size is that of the last block. It doubles, so a small analysis stays small.
	size int
}

const largestBlock = 1024

func (s *slab[T]) take(count int) []T {
	if len(s.free) < count {
		s.size = min(max(2*s.size, 16), largestBlock)
		s.free = make([]T, max(s.size, count))
	}
	taken := s.free[:count:count]
	s.free = s.free[count:]
	return taken
}

func (s *slab[T]) add(value T) *T {
	taken := &s.take(1)[0]
	*taken = value
	return taken
}

func (s *slab[T]) clone(values []T) []T { return append(s.take(len(values))[:0], values...) }

// extend is append for a list that may get long. That grows by a quarter, and so copies five times the final size.
func extend[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}
