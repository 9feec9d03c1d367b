package launcher

import "sync"

// lazy is a value built on first use. An error is not cached, since it may be only one caller's cancellation.
type lazy[T any] struct {
	mutex   sync.Mutex
	value   T
	isBuilt bool
}

func (l *lazy[T]) get(build func() (T, error)) (value T, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.isBuilt {
		l.value, err = build()
		l.isBuilt = err == nil
	}
	return l.value, err
}

// take returns the value if it was built, and resets l.
func (l *lazy[T]) take() (value T, ok bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	ok = l.isBuilt
	l.isBuilt = false
	return l.value, ok
}

// lazyMap has one lazy value for each definition.
type lazyMap[T any] struct{ values sync.Map }

func (m *lazyMap[T]) get(definition *Definition, build func() (T, error)) (T, error) {
	value, _ := m.values.LoadOrStore(definition, &lazy[T]{})
	return value.(*lazy[T]).get(build)
}
