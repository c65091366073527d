package input

import "fmt"

// piece is what one document holds. Documents are read side by side, as validating manifests takes most of the time,
// and their pieces are put together in the order of the input.
type piece struct {
	namespace string
	// found counts resources and broker objects.
	found     int
	additions []func(*reader)
}

// source is a path that was given, with its pieces.
type source struct {
	path   string
	pieces []*piece
}

func (r *reader) newPiece() *piece {
	p := &piece{namespace: r.namespace}
	r.pieces = append(r.pieces, p)
	return p
}

func (r *reader) readPiece(read func(*piece)) {
	p := r.newPiece()
	r.workers.Go(func() error {
		read(p)
		return nil
	})
}

// assemble returns how many resources and broker objects there are.
func (r *reader) assemble(sources []source) (found int) {
	for _, s := range sources {
		before := found + len(r.Problems)
		for _, p := range s.pieces {
			found += p.found
			for _, add := range p.additions {
				add(r)
			}
		}
		if found+len(r.Problems) == before {
			r.Empty = append(r.Empty, s.path)
		}
	}
	return found
}

func (p *piece) report(problem Problem) {
	p.additions = append(p.additions, func(r *reader) { r.Problems = append(r.Problems, problem) })
}

func (p *piece) unreadable(at Position, format string, args ...any) {
	p.report(Problem{Position: at, Kind: Unreadable, Message: fmt.Sprintf(format, args...)})
}
