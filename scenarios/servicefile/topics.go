package servicefile

import (
	"maps"
	"slices"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// orderedPartitionCount is the default under an order contract: one partition would keep the order for any producer.
const orderedPartitionCount = 3

// A Topic holds the settings of one topic.
type Topic struct {
	Partitions int `json:"partitions"` // 0 means the default; see [Service.Partitions]
}

// A TopicMap holds topics by name. The names are case-sensitive.
type TopicMap map[string]Topic

// DecodeNode implements [yamlfile.NodeDecoder].
func (m *TopicMap) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	*m = TopicMap{}
	return d.DecodeEntries(n, loc, func(name string) string { return name }, func(value *yamlfile.Node, loc yamlfile.Location) error {
		var topic Topic
		err := d.Decode(value, &topic, loc)
		(*m)[loc.Key] = topic
		return err
	})
}

// Topics returns the topics to create, sorted: those that topics, a message or a produce action names.
func (s *Service) Topics() []string {
	topics := slices.AppendSeq(s.listMessageTopics(), maps.Keys(s.TopicSettings))
	addProduced := func(a Action) {
		if a.Produce != nil {
			topics = append(topics, a.Produce.Topic)
		}
	}
	for _, step := range s.Setup {
		addProduced(step.Action)
	}
	for _, op := range s.Operations {
		addProduced(op.Action)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (s *Service) listMessageTopics() []string {
	var topics []string
	for _, op := range s.Operations {
		for _, m := range op.Messages {
			topics = append(topics, m.Topic)
		}
	}
	return topics
}

// Partitions returns the partition or queue count to create topic with. The default follows the current s.Contract.
func (s *Service) Partitions(topic string) int {
	if count := s.TopicSettings[topic].Partitions; count > 0 {
		return count
	}
	if s.Contract.Order != models.Unordered {
		return orderedPartitionCount
	}
	return 1
}

func (v *serviceValidator) checkTopics() {
	v.CheckRange("topics", "the number of topics", len(v.Topics()), 0, limits.Topics)
	for _, name := range slices.Sorted(maps.Keys(v.TopicSettings)) {
		path := yamlfile.KeyPath("topics", name)
		v.checkTopicName(path, name)
		if v.Service.Source.Has(path + ".partitions") {
			v.CheckRange(path+".partitions", "partitions", v.TopicSettings[name].Partitions, 1, limits.Partitions)
		}
	}
	messageTopics := v.listMessageTopics()
	for i, name := range v.IgnoredTopics {
		path := yamlfile.ItemPath("ignore_topics", i)
		v.checkTopicName(path, name)
		v.Require(!slices.Contains(messageTopics, name), path,
			"the topic %s cannot be ignored, since a message names it; to ignore some of its records, use only", name)
	}
}

func (v *serviceValidator) checkTopicName(path, name string) {
	v.Require(topicName.MatchString(name), path, "%.80q is not a valid topic name; write a literal name, with no placeholder", name)
}
