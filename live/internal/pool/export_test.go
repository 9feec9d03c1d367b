package pool

func (p *Pool) CountWaiters() (count int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, s := range p.serverPools {
		s.mutex.Lock()
		count += s.waiters.Len()
		s.mutex.Unlock()
	}
	return count
}
