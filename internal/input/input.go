// Package input reads what the offline commands are given: manifests and definitions exports, in files, in
// folders or on standard input.
package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// MaxFileSize is the size in bytes past which a file is refused.
const MaxFileSize = 256 << 20

// StdinName stands for standard input in a Position.
const StdinName = "<stdin>"

// Input is all that some files hold.
type Input struct {
	// The resources are valid and have their defaults, as if read back from an API server. One with no namespace
	// is in "default". An invalid one is left out, and has a Problem.
	Queues   []*v1alpha1.BusinessQueue
	Policies []*v1alpha1.DeadLetterPolicy
	Tiers    []*v1alpha1.RetryTier
	// Exports has one entry for each vhost, in order of name. Several files for one vhost add up.
	Exports  []*Export
	Problems []Problem
	// Empty lists the paths that held nothing to check. When all of them do, that is a Problem instead.
	Empty []string

	resources map[resourceID]resourceEntry
}

// Export is one vhost of the definitions files.
type Export struct {
	topology.Topology
	// Unnamed is set when no file says which vhost this is. Vhost is then "/".
	Unnamed bool

	queues   map[string]queueEntry
	policies map[string]Position
}

type queueEntry struct {
	at    Position
	index int
}

// QueuePosition returns where a queue is declared, or the zero Position.
func (e *Export) QueuePosition(name string) Position { return e.queues[name].at }

// PolicyPosition returns where a policy or operator policy is declared, or the zero Position.
func (e *Export) PolicyPosition(name string) Position { return e.policies[name] }

// Position is a place in a file. Line counts from 1, and is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// ProblemKind says how bad a Problem is.
type ProblemKind uint8

const (
	// Unreadable input cannot be understood, so any result would rest on a part of it.
	Unreadable ProblemKind = iota
	// Invalid is a resource that the API server would refuse.
	Invalid
	// Misspelt is a field or argument of an export that the broker would not know.
	Misspelt
	// Duplicate is a resource or queue that is given twice.
	Duplicate
	// Refused is an object of an export that the broker would not take.
	Refused
)

// Problem is something wrong with the input itself. Its message never quotes a password or a hash.
type Problem struct {
	Position
	Kind    ProblemKind
	Message string
	// Vhost and Queue are set as far as the problem is about one.
	Vhost, Queue string
}

func (p Problem) Error() string { return p.String() + ": " + p.Message }

// Read reads files, the .yaml, .yml and .json files under folders, and stdin for "-".
func Read(paths []string, stdin io.Reader) *Input { return ReadIn("", paths, stdin) }

// ReadIn is Read with a namespace for the resources that name none.
func ReadIn(namespace string, paths []string, stdin io.Reader) *Input {
	r := &reader{Input: &Input{resources: map[resourceID]resourceEntry{}}, exports: map[string]*Export{}, read: map[string]bool{}}
	r.namespace = namespace
	r.workers.SetLimit(runtime.GOMAXPROCS(0))
	var sources []source
	for _, path := range paths {
		if r.read[filepath.Clean(path)] {
			continue
		}
		if info, err := os.Stat(path); path == "-" {
			r.read[path], path = true, StdinName
			r.readStream(path, stdin, true)
		} else if err == nil && info.IsDir() {
			r.readFolder(path)
		} else {
			r.readFile(path, true)
		}
		sources, r.pieces = append(sources, source{path, r.pieces}), nil
	}
	_ = r.workers.Wait() // A piece keeps its faults.
	// A shell's * brings in other files too, which do no harm while something is checked.
	if found := r.assemble(sources); found == 0 && len(r.Problems) == 0 {
		for _, path := range r.Empty {
			r.Problems = append(r.Problems, Problem{Position: Position{File: path}, Kind: Unreadable, Message: "nothing to check: found no " +
				"BusinessQueue, DeadLetterPolicy or RetryTier, and no RabbitMQ definitions with a queue, exchange, binding or policy"})
		}
		r.Empty = nil
	}
	slices.SortFunc(r.Exports, func(a, b *Export) int { return cmp.Compare(a.Vhost, b.Vhost) })
	return r.Input
}

// Err joins the problems of these kinds, and is nil when there are none.
func (in *Input) Err(kinds ...ProblemKind) error {
	var errs []error
	for _, p := range in.Problems {
		if slices.Contains(kinds, p.Kind) {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}

type reader struct {
	*Input
	exports map[string]*Export
	read    map[string]bool
	// namespace is for the resources that name none.
	namespace string
	workers   errgroup.Group
	// pieces are those of the path that is being read.
	pieces []*piece
}

func (r *reader) cannotRead(path string, err error) {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	r.newPiece().unreadable(Position{File: path}, "%v", err)
}

func (r *reader) readFolder(root string) {
	// The separator makes the walk enter a root that is a link.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			r.cannotRead(path, err)
		case strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != filepath.Clean(root):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			r.readFile(path, false)
		}
		return nil
	})
}

func (r *reader) readFile(path string, named bool) {
	if r.read[filepath.Clean(path)] {
		return
	}
	r.read[filepath.Clean(path)] = true
	file, err := os.Open(path)
	if err != nil {
		r.cannotRead(path, err)
		return
	}
	defer file.Close()
	r.readStream(path, file, named)
}

func (r *reader) readStream(name string, stream io.Reader, named bool) {
	var text bytes.Buffer
	if file, ok := stream.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			text.Grow(int(min(info.Size(), MaxFileSize)) + bytes.MinRead)
		}
	}
	limited := &io.LimitedReader{R: stream, N: MaxFileSize + 1}
	_, err := text.ReadFrom(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	if limited.N == 0 {
		err = fmt.Errorf("larger than the limit of %d MiB: export one vhost at a time", MaxFileSize>>20)
	}
	if err != nil {
		r.cannotRead(name, err)
		return
	}
	r.readText(name, text.Bytes(), named)
}
