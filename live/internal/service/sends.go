package service

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// A stepLog records the steps of one period between runs. It is safe for concurrent use.
type stepLog struct {
	mu          sync.Mutex
	isRecording bool
	steps       []deployment.Step
}

func (l *stepLog) startRecording() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isRecording = true
	l.steps = nil
}

func (l *stepLog) stopRecording() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isRecording = false
}

func (l *stepLog) add(step deployment.Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isRecording {
		l.steps = append(l.steps, step)
	}
}

func (l *stepLog) listRecorded() []deployment.Step {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.steps)
}

// observeStep records a step, and reports whether it is a send to none but ignored topics. Such a send is no injection point:
// a heartbeat would otherwise take the fault that is aimed at an operation's send.
func (d *serviceDeployment) observeStep(step deployment.Step) (isIgnored bool) {
	if step.Step == faults.BrokerSend {
		isIgnored = len(step.Topics) > 0
		for _, topic := range step.Topics {
			if isDescribedTopic(d.File, topic) || !d.evidence.addSentTopic(topic) && !slices.Contains(d.File.IgnoredTopics, topic) {
				isIgnored = false
			}
		}
	}
	if !isIgnored {
		d.steps.add(step)
	}
	return isIgnored
}

func describesTopic(spec *servicefile.Operation, topic string) bool {
	return slices.ContainsFunc(spec.Messages, func(m servicefile.Message) bool { return m.Topic == topic })
}

func isDescribedTopic(file *servicefile.Service, topic string) bool {
	return slices.ContainsFunc(file.Operations, func(spec servicefile.Operation) bool { return describesTopic(&spec, topic) })
}

func groupSendersByTopic(steps []deployment.Step) map[string][]string {
	senders := map[string][]string{}
	for _, step := range steps {
		if step.Step != faults.BrokerSend || step.Phase != faults.Before {
			continue
		}
		for _, topic := range step.Topics {
			if !slices.Contains(senders[topic], step.Process) {
				senders[topic] = append(senders[topic], step.Process)
			}
		}
	}
	return senders
}

// listUndescribedTopics returns the topics that the service's own processes sent to during invocations of one operation,
// and that none of its messages names.
func (d *serviceDeployment) listUndescribedTopics(invocations ...*invocation) (topics []string) {
	for _, v := range invocations {
		for topic, senders := range groupSendersByTopic(v.steps) {
			if !describesTopic(v.Operation, topic) && !slices.Contains(d.File.IgnoredTopics, topic) && slices.ContainsFunc(senders, d.canFault) {
				topics = append(topics, topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// classifyNewTopics classifies the topics that were first sent to after the warm-up, as by a relay with a long poll interval.
func (d *serviceDeployment) classifyNewTopics(ctx context.Context) error {
	topics := slices.DeleteFunc(d.evidence.takeUnclassifiedTopics(), func(topic string) bool { return slices.Contains(d.File.IgnoredTopics, topic) })
	if len(topics) == 0 {
		return nil
	}
	candidates := map[*servicefile.Operation][]string{}
	for _, spec := range d.listDeliveringOperations() {
		candidates[spec] = topics
	}
	c := d.startCollector(ctx)
	defer c.stop()
	err := c.classifyTopics(ctx, candidates)
	if err != nil { // as when its start is canceled: another deployment must repeat the experiment
		for _, topic := range topics {
			d.evidence.classifyTopic(topic, unclassifiedTopic)
		}
	}
	return err
}

// classifyTopics finds out by experiment whether an operation causes the sends to a topic that it does not describe.
// If it does, that is a gap. A topic that is sent to while no operation is in flight carries heartbeats or the like.
func (c *collector) classifyTopics(ctx context.Context, candidates map[*servicefile.Operation][]string) error {
	background := slices.Concat(slices.Collect(maps.Values(candidates))...)
	for _, topic := range background {
		c.evidence.classifyTopic(topic, uncheckedTopic)
	}
	// The first period may still have the sends of earlier operations, so only the second ends early.
	for period := 0; period < 2 && len(background) > 0; period++ {
		var err error
		if background, err = c.waitForSends(ctx, background, period > 0); err != nil {
			return err
		}
	}
	for _, topic := range background {
		c.evidence.classifyTopic(topic, backgroundTopic)
	}
	for _, spec := range c.listDeliveringOperations() {
		topics := slices.DeleteFunc(slices.Clone(candidates[spec]), func(topic string) bool { return slices.Contains(background, topic) })
		// A timer with a period above the recovery timeout cannot fire within both waits.
		for attempt := 0; attempt < 2 && len(topics) > 0; attempt++ {
			started := c.Clock().Now()
			v, err := c.invoke(ctx, spec, c.listHandlers(spec)[0], func(v *invocation) bool {
				return v.isComplete() && (hasSentToAll(v.steps, topics) || c.Clock().Now()-started >= c.recoveryTimeout())
			})
			if err != nil {
				return err
			}
			sent := c.listUndescribedTopics(v)
			topics = slices.DeleteFunc(topics, func(topic string) bool { return !slices.Contains(sent, topic) })
		}
		if len(topics) > 0 {
			c.evidence.addGap("%s sends to the topic %s, which none of its messages describes, so a loss there would go unseen; "+
				"list the topic under its messages, or under ignore_topics", c.describeLocation("operations."+spec.Name), strings.Join(topics, " and "))
		}
	}
	return nil
}

// waitForSends returns those of the topics that are sent to within the recovery timeout.
func (d *serviceDeployment) waitForSends(ctx context.Context, topics []string, endsEarly bool) ([]string, error) {
	d.steps.startRecording()
	defer d.steps.stopRecording()
	err := d.waitUntil(ctx, d.recoveryTimeout(), func() (bool, error) { return endsEarly && hasSentToAll(d.steps.listRecorded(), topics), nil })
	senders := groupSendersByTopic(d.steps.listRecorded())
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return senders[topic] == nil }), err
}

func hasSentToAll(steps []deployment.Step, topics []string) bool {
	senders := groupSendersByTopic(steps)
	return !slices.ContainsFunc(topics, func(topic string) bool { return senders[topic] == nil })
}

func (d *serviceDeployment) recoveryTimeout() time.Duration { return time.Duration(d.timers.Deadline) }
