package process

import (
	"errors"
	"os"
)

// pipeSet creates a child's pipes. Those of exec.Cmd would be closed by Wait with output still unread.
type pipeSet struct {
	parentEnds, childEnds []*os.File
	err                   error
}

func (p *pipeSet) openFromChild() (parentEnd, childEnd *os.File) {
	parentEnd, childEnd, err := os.Pipe()
	p.add(parentEnd, childEnd, err)
	return parentEnd, childEnd
}

func (p *pipeSet) openToChild() (parentEnd, childEnd *os.File) {
	childEnd, parentEnd, err := os.Pipe()
	p.add(parentEnd, childEnd, err)
	return parentEnd, childEnd
}

func (p *pipeSet) openNull() (childEnd *os.File) {
	childEnd, err := os.Open(os.DevNull)
	p.add(nil, childEnd, err)
	return childEnd
}

func (p *pipeSet) add(parentEnd, childEnd *os.File, err error) {
	p.parentEnds = append(p.parentEnds, parentEnd)
	p.childEnds = append(p.childEnds, childEnd)
	p.err = errors.Join(p.err, err)
}

// closeAll accepts nil files.
func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
