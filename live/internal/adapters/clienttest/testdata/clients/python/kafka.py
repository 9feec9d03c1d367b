"""Drive librdkafka. Arguments: address, topic.

Send a compressed record, commit one transaction and abort another, then read a record and commit its offset twice.
"""

import sys

from confluent_kafka import Consumer, Producer


def send_record(producer: Producer, topic: str) -> None:
    producer.produce(topic, b"compressible " * 1000)
    producer.flush()


def main(address: str, topic: str) -> None:
    config = {"bootstrap.servers": address}
    send_record(Producer({**config, "compression.type": "lz4"}), topic)

    producer = Producer({**config, "transactional.id": topic})
    producer.init_transactions()
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        send_record(producer, topic)
        end()

    consumer = Consumer({**config, "group.id": topic, "auto.offset.reset": "earliest", "enable.auto.commit": False})
    consumer.subscribe([topic])
    message = consumer.poll(60)
    if message is None:
        sys.exit("poll returned no record within 60 s")
    for _ in range(2):
        consumer.commit(message=message, asynchronous=False)
    consumer.close()


main(*sys.argv[1:])
